"""A chat's run, which each hook process finds again, and the marks that are its only memory."""

from collections.abc import Sequence

from pratique_client._transport import reports
from pratique_client._transport.session import Report, Session, route, stable_key
from pratique_client._transport.steps import Steps
from pratique_client.adapters import marks
from pratique_client.errors import ApiError, RunPaused, TextWithheld
from pratique_client.hook.commands import is_repository, upwards
from pratique_client.hook.events import Event
from pratique_client.hook.previewing import Previewer
from pratique_client.models import Source

UNSEEN = "A hook cannot see instruction files, attachments, pasted text or earlier history."
WITHHELD = "This text is withheld: the user is not known to be among those who may learn it."
BEGUN = "begun"  # its value is a digest of the workspace
ORIGIN, UNKNOWN = "origin", "unknown"  # on a fork's own run: the run that it goes on in


class Chat:
    def __init__(self, session: Session, host: str, user: str, event: Event) -> None:
        self.session, self.host, self.user, self.event = session, host, user, event
        self.run = self.origin = self._workspace = ""
        self.previewer = Previewer(host)

    def open(self, keys: Sequence[str] = ()) -> Steps[dict[str, str]]:
        """Find or start the run, and return those of the marks `keys` that are set.

        The run is tainted and private before anything is decided in it, as a host shows its model
        much that no hook hears of. So a report that is lost later leaves it no more trusted.
        """
        wanted, forked_from = [BEGUN, ORIGIN, *keys], self.event.forked_from
        self.run = yield from self._find(self.event.chat)
        found = yield from marks.find(self.session, self.run, wanted)
        self.origin = found.get(ORIGIN, "")
        if forked_from not in (None, self.event.chat) and self.origin in ("", UNKNOWN):
            self.origin = (yield from self._run_of(forked_from)) if forked_from else UNKNOWN
            yield from self.mark({ORIGIN: self.origin})
        if self.origin not in ("", UNKNOWN):
            self.run = self.origin
            found = yield from marks.find(self.session, self.run, wanted)
        self._workspace = found.get(BEGUN) or stable_key(self.event.workspace)
        if BEGUN not in found:
            # With the run's id in it, quarantining this text stops no other run.
            [report] = reports.content(self.run, "history", [Source(f"{UNSEEN} ({self.run})")])
            yield from self.session.post(report.path, report.body, key=stable_key(BEGUN, self.run))
            yield from self.mark({BEGUN: self._workspace})
        return {key: value for key, value in found.items() if value}

    def project_of(self, cwd: str) -> str:
        """Return the nearest folder at or above `cwd` that is the workspace or a repository."""
        ends = (f for f in upwards(cwd) if stable_key(f) == self._workspace or is_repository(f))
        return next(ends, "/")

    def mark(self, values: dict[str, str]) -> Steps[None]:
        """Set marks, or raise. An empty value unsets one."""
        marks.put_later(self.session, self.run, values)
        return self.session.flush_outbox()

    def acting_run(self) -> Steps[str]:
        """Return the run of the agent that the event is from. A sub-agent's is a child."""
        if not self.event.agent:
            return self.run
        body, earlier = {"user": self.user, "parent": self.run}, self.run
        while True:  # a sub-agent that has stopped can be resumed, and then needs another child
            key = stable_key("child", earlier, self.event.agent)
            try:
                child = yield from self.session.post("runs", body, key=key)
            except ApiError as error:
                if error.status != 413:
                    raise
                return self.run  # too many were cut short, and so never ended
            if child["state"] != "ended":
                break
            earlier = child["id"]
        if not child.replayed:
            yield from self.mark({self.child_mark: child["id"]})
        return str(child["id"])

    @property
    def child_mark(self) -> str:
        return stable_key("child", self.event.agent)

    def end(self, child: str) -> Steps[None]:
        yield from self.session.post(route("runs", child, "end"))

    def record(self, *parts: Report) -> Steps[None]:
        """Report text, and raise if the model must not see it."""
        for report in parts:
            answer = yield from self.session.deliver(report)
            if answer["run_state"] == "paused":
                raise RunPaused()
            if answer["withhold"]:
                raise TextWithheld(WITHHELD)

    def _run_of(self, chat: str) -> Steps[str]:
        """Return the run that another chat goes on in. That chat may be a fork too."""
        run = yield from self._find(chat)
        return (yield from marks.find(self.session, run, [ORIGIN])).get(ORIGIN, run)

    def _find(self, chat: str) -> Steps[str]:
        key = stable_key("hook", self.host, self.user, chat)
        body = {"user": self.user, "plan_values": {"workspace": self.event.workspace}}
        try:
            answer = yield from self.session.post("runs", body, key=key)
        except ApiError as error:
            if error.code != "idempotency_key_reused" or "run" not in error.problem:
                raise
            return str(error.problem["run"])  # the folder that it began in stays its workspace
        return str(answer["id"])
