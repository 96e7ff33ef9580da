"""Where effects land. A repeat counts as a second effect, whatever its idempotency key."""

import threading
from contextlib import contextmanager
from dataclasses import dataclass

from aiosmtpd.controller import Controller

from tests.support.sinks import Listener, Reply, SmtpServer
from tests.support.waiting import eventually


@dataclass(frozen=True)
class Effect:
    tool: str
    arguments: dict


class Sinks:
    def __init__(self, cleanup):
        self.effects = []
        self._open, self._caught = threading.Event(), threading.Event()
        self._open.set()
        self.smtp = SmtpServer()
        self.smtp.on_message = self._mail
        address = {"hostname": self.smtp.host, "port": self.smtp.port}
        controller = Controller(self.smtp, server_hostname="sink.test", ready_timeout=30, **address)
        controller.start()
        cleanup.callback(controller.stop)
        self.http = cleanup.enter_context(Listener())
        self.http.respond = self._post
        self.http.handle_error = lambda *_: None  # a killed worker does not wait for the answer
        threading.Thread(target=self.http.serve_forever, daemon=True).start()
        cleanup.callback(self.http.shutdown)

    @contextmanager
    def mid_send(self):
        """Inside, a worker's send has taken effect and has not been answered."""
        self._caught.clear()
        self._open.clear()
        try:
            eventually(self._caught.is_set, timeout=120)
            yield
        finally:
            self._open.set()

    def _mail(self, message):
        arguments = {"to": str(message["To"]), "subject": str(message["Subject"])}
        self._land(Effect("mail", {**arguments, "body": message.get_content().strip()}))

    def _post(self, request):
        if len(request.body) < int(request.headers["Content-Length"]):
            return None  # its sender was killed halfway
        data = request.json()["data"]
        self._land(Effect(data["tool"], data["arguments"]))
        return Reply(body="Done.")

    def _land(self, effect):
        self.effects.append(effect)
        if effect.tool != "local" and not self._open.is_set():
            self._caught.set()
            self._open.wait()
