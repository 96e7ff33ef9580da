"""The application: it knows who the user is, holds the app key, and asks them in its own page."""

import json
import secrets
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

import page

from pratique_client import App, PratiqueError

USER = "ada"  # a real application takes this from its own login, and never from a form
ANSWER_SECONDS = 30


class Chat:
    """The conversation between the user, and the agent in its own process."""

    def __init__(self, app: App, agent: subprocess.Popen[str]) -> None:
        self.app, self.agent = app, agent
        self.lines: list[tuple[str, str]] = []  # who said what
        self.answered = threading.Condition()
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self) -> None:
        for line in self.agent.stdout:
            with self.answered:
                self.lines.append(("Assistant", json.loads(line)["text"]))
                self.answered.notify_all()

    def html(self) -> str:
        return page.html(self.lines, self.app.approvals(USER), self.app.memories(USER))

    def forget(self, memory: str) -> None:
        try:
            self.lines.append(("Notice", self.app.forget(memory, user=USER).reason))
        except PratiqueError as error:
            self.lines.append(("Notice", str(error)))

    def submit(self, form: dict[str, str]) -> None:
        """Pass on a message or a verdict, and wait for the agent's next words."""
        if "forget" in form:
            self.forget(form["forget"])
            return
        with self.answered:
            if "text" in form:
                self.lines.append(("You", form["text"]))
                message = json.dumps({"user": USER, "text": form["text"]})
                print(message, file=self.agent.stdin, flush=True)
            else:  # the agent is told nothing here: it hears of the verdict from Pratique
                decide = self.app.approve if form["verdict"] == "approve" else self.app.reject
                try:
                    decide(form["call"], user=USER, version=int(form["version"]))
                except PratiqueError as error:
                    self.lines.append(("Notice", str(error)))
                    return
            self.answered.wait(ANSWER_SECONDS)


class Handler(BaseHTTPRequestHandler):
    """Serves the chat at a secret path, which stands in for a login and stops forged forms."""

    def __init__(self, chat: Chat, home: str, *arguments: object) -> None:
        self.chat, self.home = chat, home
        super().__init__(*arguments)

    def do_GET(self) -> None:
        if self.path != self.home:
            self.send_error(404)
            return
        body = self.chat.html().encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Security-Policy", page.POLICY)
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self) -> None:
        if self.path != self.home:
            self.send_error(404)
            return
        try:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.chat.submit(dict(parse_qsl(body.decode())))
        except (KeyError, ValueError):
            self.send_error(400, "The form is incomplete")
            return
        self.send_response(303)
        self.send_header("Location", self.home)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        """Log nothing, as the path is a secret."""


@contextmanager
def serving(url: str, *, app_key: str, agent_key: str) -> Iterator[str]:
    """Start the agent and the page, and yield the page's address."""
    command = [sys.executable, Path(__file__).with_name("agent.py")]
    env = {"PRATIQUE_URL": url, "PRATIQUE_KEY": agent_key}  # and nothing else: no app key
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    home = f"/{secrets.token_urlsafe()}"
    with (
        App(url, app_key, trust_env=False) as app,
        subprocess.Popen(command, env=env, **pipes) as agent,  # noqa: S603 - a fixed command
        ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, Chat(app, agent), home)) as server,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{home}"
        finally:
            server.shutdown()
            agent.terminate()
