"""The standing-plan form's extras: filling it in from a suggestion, and its replay."""

from datetime import timedelta
from typing import Any

from django.utils import timezone

from agents.errors import NotFound
from agents.insights.replay.dry_run import try_plan
from agents.insights.suggestions import Suggestion, suggest
from console.pages.common.base import PageRequest
from console.pages.tools import replay

DEFAULT_LIFETIME = timedelta(days=90)


def prefilled(request: PageRequest) -> dict[str, Any]:
    """Return the page context for the suggestion that the URL names, if any.

    The URL holds only a key, so nobody can send an admin a plan that poses as a suggestion.
    """
    if request.method == "POST" or "suggestion" not in request.GET:
        return {}
    key = request.GET["suggestion"]
    found = next((each for each in suggest(request.actor) if each.key == key), None)
    if found is None:
        raise NotFound("This plan is no longer suggested.")
    plan = _terms(found)
    expiry = f"{timezone.now() + DEFAULT_LIFETIME:%Y-%m-%dT00:00}"
    return {
        "suggestion": found,
        "initial": {**plan, "name": f"{found.tool:.100} {key[:4]}", "expires_at": expiry},
        "replay": replay.shown(request, try_plan(actor=request.actor, **plan), plan),
    }


def unseen_replay(request: PageRequest, fields: dict[str, Any]) -> replay.Replay | None:
    plan = {name: fields[name] for name in ("tool", "arguments", "uses", "agent")}
    return replay.unseen(request, try_plan(actor=request.actor, **plan), plan)


def _terms(found: Suggestion) -> dict[str, Any]:
    return {"tool": found.tool, "arguments": found.rules, "uses": found.uses, "agent": found.agent}
