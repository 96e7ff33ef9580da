"""A child process that cannot outlive this one."""

import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from typing import Any


class Process:
    """Runs `command` in a process group with a watchdog, which holds a pipe from this process.

    The pipe closes when this process ends, even by SIGKILL, and the watchdog then kills the
    group: the child, and whatever the child started.
    """

    def __init__(self, command: Sequence[str], **options: Any) -> None:
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", "read _; kill -s KILL 0"], stdin=subprocess.PIPE, process_group=0
        )
        options.setdefault("stdin", subprocess.DEVNULL)
        self.child = subprocess.Popen(  # noqa: S603 - our own programs, with no shell
            command, process_group=self._watchdog.pid, **options
        )

    @property
    def running(self) -> bool:
        return self.child.poll() is None

    def stop(self, grace: float = 10, by: signal.Signals = signal.SIGTERM) -> None:
        """Give the child `grace` seconds to finish its work, then kill what is left."""
        try:
            self.child.send_signal(by)
            with suppress(subprocess.TimeoutExpired):
                self.child.wait(grace)
        finally:
            self.kill()

    def kill(self) -> None:
        if self._watchdog.returncode is None:
            self._watchdog.communicate()
        self.child.kill()
        self.child.wait()
