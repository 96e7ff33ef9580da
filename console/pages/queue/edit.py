"""Changing a call's arguments and approving the result."""

from typing import Any

from django.http import HttpResponse, QueryDict

from agents import states
from agents.calls import reservations, routing
from agents.errors import Conflict, Invalid
from agents.models import Call, Role, Tool
from agents.tools import registry
from console.pages.common import drafts
from console.pages.common.base import FORM, PageRequest, ProblemShown, page, show
from console.pages.queue import actions
from console.pages.queue.card import current
from console.pages.queue.changes import changes
from console.pages.queue.editor import Editor
from console.pages.queue.filters import Filters
from console.pages.queue.merging import Merge
from console.pages.queue.prospects import why_it_cannot_run


@page(Role.REVIEWER, methods=FORM)
def edit(request: PageRequest, id: str) -> HttpResponse:
    filters, call = Filters.of(request), current(request, id)
    tool = registry.tool_named(call.tenant_id, call.tool)
    editor, context = _form(call, tool, drafts.sent(request) or QueryDict())
    context |= {
        "changes": changes(call.arguments, editor.arguments, tool.label),
        "editor": editor,
        "unread": not editor.valid,  # read before the schema's errors are added below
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
        editor.add_error(request.problem.extra.get("argument"), request.problem.detail)
    context |= {"call": call, "tool": tool, "may_approve": may_approve}
    context["cannot_run"] = why_it_cannot_run(call, tool)
    return show(request, "queue/edit.html", context | {"card_url": filters.url(call.id)})


def _form(call: Call, tool: Tool, posted: QueryDict) -> tuple[Editor, dict[str, Any]]:
    """Return the editor for the call's present version, and the context that reports a merge."""
    seen = actions.whole_number(posted.get("version", str(call.version)))
    if not (edit := call.edits.filter(version__gt=seen).order_by("version").first()):
        return Editor(call.arguments, tool, posted), {}
    merge = Merge(edit.before, call.arguments, tool, posted)
    theirs = changes(edit.before, call.arguments, tool.label)
    return merge.editor, {"their_changes": theirs, "dropped": merge.dropped}


def _check(request: PageRequest, call: Call, editor: Editor) -> None:
    if actions.seen_version(request) != call.version:
        raise Conflict(
            f"The call changed while you were editing, and is now at version {call.version}. "
            "Nothing was approved. The form now holds that version with your changes. Check it."
        )
    if editor.undecided:
        raise Invalid("Nothing was approved. Where both of you changed a value, choose one.")
    if not editor.valid:
        raise Invalid("Nothing was approved. Correct the marked values.")
