"""Delays saving a label or plan until the admin has seen its effect on recent calls."""

from dataclasses import dataclass

from django.utils.crypto import salted_hmac

from agents.insights.replay.report import Report
from console.pages.common.base import PageRequest


@dataclass(frozen=True)
class Replay:
    """What tools/_replay.html shows. The form posts `token` back as proof that it was shown."""

    report: Report
    token: str


def shown(request: PageRequest, report: Report, proposal: object) -> Replay:
    """Return the report with a token that is bound to this person, proposal and set of alarms."""
    seen = repr((request.actor.id, proposal, report.alarms))
    return Replay(report, salted_hmac("pratique.replay", seen, algorithm="sha256").hexdigest())


def unseen(request: PageRequest, report: Report, proposal: object) -> Replay | None:
    """Return the replay to show instead of saving, or None if it was seen or is empty."""
    replay = shown(request, report, proposal)
    news = (report.changes or report.searches) and request.POST.get("replayed") != replay.token
    return replay if news or "replay" in request.POST else None
