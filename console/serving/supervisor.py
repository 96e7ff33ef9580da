"""The web server and a worker, started and stopped together."""

import errno
import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection, HTTPException
from typing import Self

from django.conf import settings
from django.core.management import CommandError
from django.db import connections

from console import environment
from console.serving import install
from console.serving.process import Process

START_SECONDS = 120
STOP_SECONDS = 30  # for a send that is under way
STEADY_SECONDS = 10  # a child that dies sooner than this after a restart is not restarted again
CONNECTIONS_PER_WEB_PROCESS = 1024  # HTTP connections, of which agents keep idle ones open
WEB, WORKER = "web server", "worker"


class Supervisor:
    """Runs the processes until Ctrl-C or SIGTERM ends the block. Use it on the main thread.

    with Supervisor(port=8000, say=print) as stack:
        ...  # stack.local_url is answering
        stack.wait()
    """

    def __init__(
        self,
        *,
        say: Callable[[str], object],
        host: str = "127.0.0.1",
        port: int = 8000,
        workers: int = 1,
        worker: bool = True,
    ) -> None:
        self.say = say
        self.host, self.port = _free_address(host, port)
        self._reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)  # noqa: S104 - a look-up
        name = f"[{self._reachable}]" if ":" in self._reachable else self._reachable
        self.local_url = f"http://{name}:{self.port}"
        self.url = settings.PUBLIC_URL if environment.text("PRATIQUE_URL") else self.local_url
        self.login: install.Login | None = None  # set on the first start only
        self._commands = {WEB: granian_command(self.host, self.port, workers)}
        if worker:
            self._commands[WORKER] = ["console", "worker", "--quiet"]
        self._children: dict[str, Process] = {}
        self._restarted: dict[str, float] = {}

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            for number in (signal.SIGINT, signal.SIGTERM):
                previous = signal.signal(number, signal.default_int_handler)
                stack.callback(signal.signal, number, previous)
            stack.callback(self._stop)
            self._prepare()
            for name in self._commands:
                self._start(name)
            self._wait_until_answering()
            self.say(f"Pratique is running at {self.url} (Ctrl-C stops it)")
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        self._cleanup.close()
        return kind is KeyboardInterrupt

    def wait(self) -> None:
        """Keep the children running until a signal comes, or one of them keeps dying."""
        connections.close_all()
        while True:
            time.sleep(0.2)
            for name, process in self._children.items():
                if not process.running:
                    self._restart(name)

    def _prepare(self) -> None:
        # First, as a command that starts during the migrations reads it, and then waits for them.
        (settings.HOME / "address").write_text(self.local_url)
        install.prepare()
        settings.PUBLIC_URL = self.url
        self.login = install.create_first_login()
        if self.login:  # Shown at once: a failed start must not lose it.
            self.say(
                "Sign in with this login. Its password is shown only once.\n"
                f"  Username: {self.login.username}\n"
                f"  Password: {self.login.password}"
            )
        else:
            self.say("Lost your password? Run: pratique person reset-password USERNAME")

    def _start(self, name: str) -> None:
        env = {**os.environ, "PRATIQUE_URL": self.url, "PRATIQUE_URL_FILE": ""}
        # -P: a folder named `agents` or `console` in the working directory is not our code.
        command = [sys.executable, "-P", "-m", *self._commands[name]]
        self._children[name] = Process(command, env=env)

    def _restart(self, name: str) -> None:
        dead = self._children[name]
        dead.kill()
        news = f"The {name} stopped with status {dead.child.returncode}"
        now = time.monotonic()
        if name in self._restarted and now - self._restarted[name] < STEADY_SECONDS:
            raise CommandError(f"{news}, just after a restart. Giving up.")
        print(f"{news}. Restarting it.", file=sys.stderr)
        self._restarted[name] = now
        self._start(name)

    def _wait_until_answering(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not self._answers():
            for name, process in self._children.items():
                if not process.running:
                    raise CommandError(f"The {name} could not start. Its error is above.")
            if time.monotonic() > deadline:
                raise CommandError(f"The web server did not answer in {START_SECONDS} seconds.")
            time.sleep(0.05)

    def _answers(self) -> bool:
        try:
            with closing(HTTPConnection(self._reachable, self.port, timeout=2)) as connection:
                connection.request("GET", "/healthz")
                status = connection.getresponse().status
        except (OSError, HTTPException):
            return False
        if status != 200:
            raise CommandError(f"The web server answers with status {status}. Its error is above.")
        return True

    def _stop(self) -> None:
        # A second Ctrl-C ends the wait.
        with suppress(KeyboardInterrupt), ExitStack() as stack:
            for process in self._children.values():
                stack.callback(process.kill)
            for process in self._children.values():
                process.stop(STOP_SECONDS)


def _free_address(host: str, port: int) -> tuple[str, int]:
    """Check that the port is free. Granian sets SO_REUSEPORT, so would share it silently."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with socket.socket(family) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((host, port))
            address = probe.getsockname()
            return address[0], address[1]
    except (OSError, OverflowError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise CommandError(f"Port {port} is in use. Choose another with --port.") from None
        raise CommandError(f"Cannot listen on {host}, port {port}: {error}") from None


def granian_command(host: str, port: int, workers: int) -> list[str]:
    return [
        "granian",
        "--interface=wsgi",
        f"--host={host}",
        f"--port={port}",
        f"--workers={workers}",
        f"--backpressure={CONNECTIONS_PER_WEB_PROCESS}",
        # They start as needed. console/serving/sharing.py lets only a few of them work at once.
        f"--blocking-threads={CONNECTIONS_PER_WEB_PROCESS}",
        "--workers-kill-timeout=5",
        "--log-level=error",
        "console.wsgi:application",
    ]
