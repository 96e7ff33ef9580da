"""Speaking for the user, with the app key that is bound to them."""

from pratique_client._transport.session import route
from pratique_client.errors import ApiError
from pratique_client.hook.connection import Connection
from pratique_client.models import Call


class User:
    def __init__(self, name: str, app: Connection | None) -> None:
        self.name, self._app = name, app

    def may_decide(self, call: Call) -> bool:
        """Whether the call waits for this user, and it is the host that would run it."""
        if not self._app or call.executor != "harness":
            return False
        try:
            theirs = self._app.run(self._app.session.pages("approvals", "calls", user=self.name))
        except ApiError:  # the key is revoked, or another user's
            return False
        return any(each["id"] == call.id for each in theirs)

    def approve(self, call_id: str, version: int) -> None:
        """Record the user's yes. Raises `ApiError` if the call has changed or been decided."""
        if self._app:
            body = {"user": self.name, "verdict": "approve", "version": version}
            self._app.run(self._app.session.post(route("calls", call_id, "review"), body))
