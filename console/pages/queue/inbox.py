"""The tabs of the review queue. To add a list of things that wait for a person, extend `TABS`.

Such a page lives under queue/, and includes queue/tabs.html with `tabs(request)`.
"""

from collections.abc import Callable
from dataclasses import dataclass

from django.db.models import QuerySet

from agents import access
from agents.actors import Actor
from agents.calls import review
from agents.models import Call
from agents.states import PENDING, State
from console.pages.common.base import PageRequest, url_for
from memory import waiting
from memory.records.deciding import open_disputes


@dataclass(frozen=True)
class CallList:
    """The calls on one tab."""

    rows: Callable[[Actor], QuerySet[Call]]
    order: tuple[str, ...]
    empty: str


def _reviewed(actor: Actor) -> QuerySet[Call]:
    """Return the calls that needed review. The others appear only on their run's timeline."""
    return access.calls(actor).filter(approvals_needed__gt=0)


CALL_LISTS = {
    "queued": CallList(
        review.queue,
        review.QUEUE_ORDER,
        "A call lands here when a run that has read untrusted text asks for a high-risk tool.",
    ),
    "approved": CallList(
        lambda actor: _reviewed(actor).filter(state__in=[State.APPROVED, State.DISPATCHED]),
        ("-id",),
        "An approved call stays here until the agent or a worker has run it.",
    ),
    "unknown": CallList(
        lambda actor: access.calls(actor).filter(state=State.UNKNOWN),
        ("id",),
        "A call that was started and never answered waits here for a person to settle it.",
    ),
    "held": CallList(
        lambda actor: access.calls(actor).filter(state=State.HELD),
        ("-risk", "id"),
        "A waiting call is held when something that its run has read is quarantined.",
    ),
    "finished": CallList(
        lambda actor: _reviewed(actor).exclude(state__in=[*PENDING, State.UNKNOWN]),
        ("-finished_at", "-id"),
        "Calls that came up for review are kept here once they are over.",
    ),
}


@dataclass(frozen=True)
class Tab:
    title: str
    url_name: str
    state: str = ""  # the page's ?state=
    count: Callable[[Actor], int] | None = None


def _counter(state: str) -> Callable[[Actor], int]:
    return lambda actor: CALL_LISTS[state].rows(actor).count()


TABS = [
    Tab("To review", "queue", "", _counter("queued")),
    Tab("Memories", "held-records", count=lambda actor: waiting.writes(actor).count()),
    Tab("Procedures", "held-procedures", count=lambda actor: waiting.procedures(actor).count()),
    Tab("Disputes", "disputes", count=lambda actor: open_disputes(actor).count()),
    Tab("Approved", "queue", "approved", _counter("approved")),
    Tab("Unknown", "queue", "unknown", _counter("unknown")),
    Tab("Held", "queue", "held", _counter("held")),
    Tab("Finished", "queue", "finished"),
]


def tabs(request: PageRequest) -> list[dict[str, object]]:
    state = request.GET.get("state", "").replace("queued", "")
    shown: list[dict[str, object]] = []
    for tab in TABS:
        path = url_for(request, tab.url_name)
        shown.append(
            {
                "title": tab.title,
                "url": f"{path}?state={tab.state}" if tab.state else path,
                "current": (path, tab.state) == (request.path, state),
                "count": tab.count(request.actor) if tab.count else 0,
            }
        )
    return shown
