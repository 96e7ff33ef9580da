"""Labelling every unlabelled tool on one screen."""

import json
from typing import Any

from django.db import transaction
from django.http import HttpResponse

from agents.errors import Invalid
from agents.insights.replay.dry_run import try_labels
from agents.models import Role, Tool
from agents.tools import registry
from agents.tools.definitions import check_tool_name
from console.pages.common.base import FORM, PageRequest, ProblemShown, done, page, show
from console.pages.common.stale import Change, Stale
from console.pages.tools import advice, wording
from console.pages.tools.forms import QuickLabelForm
from console.pages.tools.listing import called_but_unknown
from console.pages.tools.replay import unseen

AT_ONCE = 200


@page(Role.ADMIN, methods=FORM)
def label_all(request: PageRequest) -> HttpResponse:
    if request.method == "POST":
        return _save(request)
    registered = registry.tools_of(request.actor.tenant_id).filter(label_version=0)
    tools = [*registered[: AT_ONCE + 1], *called_but_unknown(request.actor)]
    cards = [_card(tool, None) for tool in tools[:AT_ONCE]]
    return show(request, "tools/unlabelled.html", {"cards": cards, "more": len(tools) > AT_ONCE})


def _save(request: PageRequest) -> HttpResponse:
    names = list(dict.fromkeys(request.POST.getlist("tool")))
    for name in names:
        check_tool_name(name)
    tools = registry.look_up(request.actor.tenant_id, names)
    cards = [_card(tools[name], request.POST) for name in names]
    with ProblemShown(request):
        if wrong := [card["tool"].name for card in cards if not card["form"].is_valid()]:
            raise Invalid(f"Nothing was saved. Look again at {', '.join(wrong)}.")
        answered = [card for card in cards if card["form"].result]
        if not answered:
            raise Invalid("Answer the three questions for at least one tool.")
        labels = {card["tool"].name: card["form"].result for card in answered}
        if replay := unseen(request, try_labels(actor=request.actor, labels=labels), labels):
            return show(request, "tools/unlabelled.html", {"cards": cards, "replay": replay})
        with transaction.atomic():
            for card in answered:
                registry.set_label(
                    actor=request.actor,
                    name=card["tool"].name,
                    label=card["form"].result,
                    version=0,
                    seen_definition=card["form"].cleaned_data["seen_definition"],
                )
        message = f"Labelled {len(answered)} of {len(cards)}."
        return done(request, message, "tools")
    if request.problem and request.problem.code == "stale":
        cards = _refreshed_cards(request, names)
    return show(request, "tools/unlabelled.html", {"cards": cards})


def _refreshed_cards(request: PageRequest, names: list[str]) -> list[dict[str, Any]]:
    """After a conflict, report what changed and return the still unlabelled tools' cards."""
    tools, posted = registry.look_up(request.tenant.id, names), request.POST.copy()
    changes = []
    for name in names:
        tool, field = tools[name], f"{name}-seen_definition"
        if tool.label_version:
            changes.append(Change(name, "No label", wording.label_text(tool.label), None))
        elif posted.get(field, "") != tool.definition_digest:
            changes.append(Change(name, "Another definition", "The definition below", None))
            posted[field] = tool.definition_digest
    request.problem = Stale(changes)
    return [_card(tools[name], posted) for name in names if not tools[name].label_version]


def _card(tool: Tool, posted: Any) -> dict[str, Any]:
    arguments, suggested = advice.arguments(tool), wording.suggestion(tool)
    initial = {
        "seen_definition": tool.definition_digest,
        "url_arguments": [argument.name for argument in arguments if argument.like_url],
    }
    return {
        "tool": tool,
        "arguments": arguments,
        "schema": tool.parameters and wording.schema_text(tool.parameters),
        "form": QuickLabelForm(posted, prefix=tool.name, initial=initial),
        "suggestion": suggested and wording.label_text(suggested),
        "suggestion_value": suggested and json.dumps(suggested.as_fields()),
    }
