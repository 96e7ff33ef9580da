"""The base class of runs, and the helpers that its mixins share."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from pratique_client._transport import audiences, scope
from pratique_client._transport.session import Answer, Report, Session, parse, route, stable_key
from pratique_client._transport.steps import Steps, step
from pratique_client.errors import Denied, NoRun, RunPaused, Unavailable
from pratique_client.models import Json, RunStatus

R = TypeVar("R", bound="RunCore")

_LINKS = ("parent", "continues", "rebuilds", "branch_of")


class RunCore:
    """A run's id, start and end. Each other feature is a mixin, and `BaseRun` combines them."""

    def __init__(
        self,
        session: Session,
        *,
        id: str | None = None,
        start_body: Json | None = None,
        key: str | None = None,
        keep_open: bool = False,
    ) -> None:
        self.session = session
        self._id, self._start_body = id, start_body or {}
        self._key, self._keep_open = key, keep_open

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._id or 'not started'}>"

    @property
    def id(self) -> str:
        if self._id is None:
            raise NoRun("The run has not started. Enter it with `with`, or call `start()`.")
        return self._id

    def path(self, *parts: str) -> str:
        return route("runs", self.id, *parts)

    def child(self: R, *, task: str = "", key: str | None = None) -> R:
        """Return a new run for a sub-agent. What either run reads counts for both."""
        return type(self)(self.session, start_body={"parent": self.id, "task": task}, key=key)

    def continued(self: R, *, task: str = "", key: str | None = None) -> R:
        """Return a new run that continues this conversation, with all that this run has read."""
        return type(self)(self.session, start_body={"continues": self.id, "task": task}, key=key)

    @step
    def start(self) -> Steps[str]:
        """Start the run without entering it, and return its id."""
        if self._id is None:
            yield from self.session.flush_outbox()
            body = dict(self._start_body)
            if planner := body.pop("planner", None):
                path = route("runs", planner, "readers")
                key = self._key and stable_key(path, self._key)
            else:
                related = next(filter(None, map(body.get, _LINKS)), None)
                if related and "user" not in body:
                    body["user"] = (yield from self.session.get(route("runs", related)))["user"]
                path = "runs"
                key = self._key and stable_key("run", body["user"], related, self._key)
            answer = yield from self.session.post(path, body, key=key)
            if "branch_of" in body and "branch_of" not in answer.body:
                raise Unavailable("Pratique is too old to know branches. Upgrade the service.")
            self._id = answer["id"]
        return self.id

    @step
    def end(self) -> Steps[None]:
        """End the run, so that it takes no new calls. Queued and approved calls go on."""
        # Through the outbox, so that it follows any unsent message: an ended run refuses those.
        self.session.defer(Report(self.path("end"), {}))
        return self.session.try_flush()

    @step
    def status(self) -> Steps[RunStatus]:
        """Return the run's current state, and whether the run is tainted or private."""
        yield from self.session.flush_outbox()
        return parse(RunStatus, (yield from self.session.get(self.path())).body)

    def _enter(self) -> Steps[None]:
        scope.enter(self.session, (yield from type(self).start.method(self)))

    def _exit(self) -> Steps[None]:
        scope.leave(self.session, self.id)
        if not self._keep_open:
            yield from RunCore.end.method(self)


def start_fields(
    addresses: Sequence[str] | None,
    plan_values: Mapping[str, Any] | None,
    metadata: Mapping[str, Any] | None,
) -> Json:
    """Return those of a run's optional fields that are given."""
    fields = {"addresses": audiences.entries(addresses), "plan_values": dict(plan_values or {})}
    given: Json = {name: value for name, value in fields.items() if value}
    return given if metadata is None else given | {"metadata": dict(metadata)}


def start_fields_in(settings: Mapping[str, Any]) -> Json:
    """As `start_fields`, from the settings that a framework's run carries."""
    names = ("addresses", "plan_values", "metadata")
    return start_fields(*(settings.get(f"pratique_{name}") for name in names))


def send(session: Session, path: str, body: Json, key: str | None = None) -> Steps[Answer]:
    """Submit a request. Raises `RunPaused` if the service refuses it because the run is paused."""
    answer = yield from session.submit(path, body, key)
    if answer.body.get("rule") == "run_paused":
        raise RunPaused()
    return answer


def allowed(answer: Answer) -> Answer:
    """Return the answer if its decision is "allow", or raise `Denied`."""
    if answer["decision"] != "allow":
        raise Denied(answer["reason"])
    return answer
