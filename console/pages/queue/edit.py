"""Changing a call's arguments and approving the result."""

from django.http import HttpResponse

from agents.calls import reservations, routing, states
from agents.errors import Conflict, Invalid
from agents.models import Call, Role
from agents.tools import registry
from console.pages.base import FORM, PageRequest, ProblemShown, page, show
from console.pages.queue import actions
from console.pages.queue.card import current
from console.pages.queue.changes import changes
from console.pages.queue.editor import Editor
from console.pages.queue.filters import Filters


@page(Role.REVIEWER, methods=FORM)
def edit(request: PageRequest, id: str) -> HttpResponse:
    filters, call = Filters.of(request), current(request, id)
    tool = registry.tool_named(call.tenant_id, call.tool)
    editor = Editor(call, tool, request.POST)
    context = {
        "changes": changes(call.arguments, editor.arguments, tool.label),
        "editor": editor,
        "unread": not editor.valid,  # now, before the schema's complaints join the controls' own
    }
    if request.htmx:
        return show(request, "queue/preview.html", context)

    may_approve = "approve" in actions.offered(request.actor, call)
    with ProblemShown(request):
        if not may_approve:
            routing.require_seat(request.actor, call)
            reservations.require_free(request.actor, call)
            raise states.wrong_state(call)
        if request.method == "POST":
            _check(request, call, editor)
            if request.POST.get("action") == "approve":
                return actions.approve(request, call, filters, editor.arguments)
    if request.problem:
        editor.blame(request.problem.extra.get("argument"), request.problem.detail)
    return show(
        request,
        "queue/edit.html",
        {
            **context,
            "call": call,
            "tool": tool,
            "card_url": filters.url(call.id),
            "may_approve": may_approve,
        },
    )


def _check(request: PageRequest, call: Call, editor: Editor) -> None:
    if actions.seen_version(request) != call.version:
        raise Conflict(
            f"The call changed while you were editing, and is now at version {call.version}. "
            "Nothing was approved. What you typed is kept, and is compared with the new version."
        )
    if not editor.valid:
        raise Invalid("Nothing was approved. Correct the marked values.")
