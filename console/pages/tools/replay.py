"""Holding a save back until the admin has seen what it would have changed."""

from dataclasses import dataclass

from django.utils.crypto import salted_hmac

from agents.insights.replay.report import Report
from console.pages.common.base import PageRequest


@dataclass(frozen=True)
class Replay:
    """For tools/_replay.html, which goes inside the form and carries `token` back."""

    report: Report
    token: str


def shown(request: PageRequest, report: Report, proposal: object) -> Replay:
    """The token is for this person, this very change, and the alarms that they were shown."""
    seen = repr((request.actor.id, proposal, report.alarms))
    return Replay(report, salted_hmac("pratique.replay", seen, algorithm="sha256").hexdigest())


def unseen(request: PageRequest, report: Report, proposal: object) -> Replay | None:
    """The replay to show instead of saving. None if it has been seen, or has nothing to show."""
    replay = shown(request, report, proposal)
    news = (report.changes or report.searches) and request.POST.get("replayed") != replay.token
    return replay if news or "replay" in request.POST else None
