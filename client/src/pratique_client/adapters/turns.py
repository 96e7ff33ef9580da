"""Beginning a model's turn in one request: its reports and marks, and the tools on offer."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pratique_client import calls
from pratique_client._transport import fitting
from pratique_client._transport.session import Report, Session, parse, route
from pratique_client._transport.steps import Steps
from pratique_client.adapters.marks import MARKS_PER_REQUEST
from pratique_client.errors import ApiError
from pratique_client.models import Call, Json, RunStatus, Source
from pratique_client.runs import Run

WITHHELD = "withheld"  # the service's mark on a text that the run's user may not learn
REPORTS_PER_REQUEST = 500
OFFER_SECONDS = 1.0  # for which the tools that a turn began with count as current
KEPT_OFFERS = 1000  # lists of tools that nobody has asked for yet
REPORT_BYTES = 3_500_000  # of a body's 4 MiB, leaving room for marks


@dataclass(frozen=True)
class Text:
    """A text to report, `unless` the run has one of those marks. It then gets `marks`.

    `kind` is a message's author or a kind of content. `call` is the key of a mark with a call's id:
    if that call lacks a result, the text is its result.
    """

    kind: str
    source: Source
    marks: Sequence[str] = ()
    unless: Sequence[str] = ()
    call: str = ""
    failed: bool = False

    def body(self, max_bytes: int = REPORT_BYTES) -> Json:
        [piece] = fitting.pieces([self.source], max_bytes)
        result = {"call": self.call, "failed": self.failed} if self.call else {}
        return {"kind": self.kind, "marks": self.marks, "unless": self.unless, **piece, **result}


@dataclass(frozen=True)
class Turn:
    """The run as the turn begins. `withheld` has the texts that the model must not be shown."""

    run: RunStatus
    modes: Mapping[str, str]  # by offered tool, "direct" or "review"
    marks: Mapping[str, str]
    calls: Sequence[Call]  # those that wait, and those that `marks` names
    withheld: Sequence[Text] = field(default_factory=list)


def begin(
    session: Session,
    run_id: str,
    texts: Sequence[Text] = (),
    marks: Mapping[str, str] | None = None,
    find: Sequence[str] = (),
) -> Steps[Turn]:
    """Report the texts that are new to a run, then set `marks`, and look up those in `find`."""
    withheld: list[Text] = []
    path = route("runs", run_id, "turn")
    yield from session.flush_outbox()
    for batch, body in requests(texts, marks or {}):
        short = [each.body(fitting.FALLBACK_BYTES) for each in batch]
        report = Report(path, {**body, "find": find}, {**body, "find": find, "reports": short})
        try:
            turn = read((yield from session.deliver(report)).body, batch)
        except ApiError:  # perhaps by a gateway, so the service may not know of the refusal
            if any(each.kind != "user" for each in texts):
                yield from Run(session, id=run_id).taint_unrecorded()
            raise
        withheld += turn.withheld
    if len(session.offers) >= KEPT_OFFERS:
        session.offers.clear()
    if turn.run.state == "active":
        session.offers[run_id] = turn.modes, time.monotonic()
    return replace(turn, withheld=withheld)


def modes(session: Session, run_id: str) -> Steps[Mapping[str, str]]:
    """Return the mode of each tool on offer, without a request if `begin` has just heard them."""
    yield from session.flush_outbox()
    heard, at = session.offers.pop(run_id, (None, 0.0))
    if heard is not None and time.monotonic() - at < OFFER_SECONDS:
        return heard
    offers = yield from Run.tools.method(Run(session, id=run_id))
    return {offer.tool.name: offer.mode for offer in offers}


def read(answer: Json, texts: Sequence[Text]) -> Turn:
    """Parse the answer to a request that reported these texts."""
    return Turn(
        run=parse(RunStatus, answer["run"]),
        modes={each["name"]: each["mode"] for each in answer["tools"]},
        marks=answer["marks"],
        calls=[calls.read_call(each) for each in answer["calls"]],
        withheld=[texts[at] for at in answer["withheld"]],
    )


def requests(
    texts: Sequence[Text], marks: Mapping[str, str], room: int = REPORT_BYTES
) -> Iterator[tuple[list[Text], Json]]:
    """Yield the texts and body of each request. The first has at most `room` bytes of reports.

    Marks come last, as none may vouch for a text that is not recorded yet.
    """
    batch: list[Text] = []
    bodies: list[Json] = []
    for text in texts:
        size = len(fitting.encoded(body := text.body()))
        if len(batch) == REPORTS_PER_REQUEST or size > room:
            yield batch, {"reports": bodies}
            batch, bodies, room = [], [], REPORT_BYTES
        batch.append(text)
        bodies.append(body)
        room -= size
    pairs = [{"key": key, "value": value} for key, value in marks.items()]
    yield batch, {"reports": bodies, "set": pairs[:MARKS_PER_REQUEST]}
    for at in range(MARKS_PER_REQUEST, len(pairs), MARKS_PER_REQUEST):
        yield [], {"set": pairs[at : at + MARKS_PER_REQUEST]}
