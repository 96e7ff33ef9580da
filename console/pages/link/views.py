"""The one-call page: what will happen and where its values came from, the editor, and the outcome.

The link's token is the only credential. The page reads no cookie, so there is nothing for another
site to forge, and it works alike for someone who is signed in to the console or refuses cookies.
"""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.text import capfirst
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from agents import erasure_hold, limits
from agents.actors import Actor
from agents.api import throttle
from agents.calls import grants, links, review
from agents.errors import Conflict, Forbidden, Invalid, NotFound, TooLarge
from agents.gate.arguments import recipients_in
from agents.mail.message import CANNOT_SEND, Unsendable
from agents.models import Call, Tool
from agents.tools import registry
from console.pages.common.base import FORM, refuse_nul
from console.pages.link.outcomes import note_of, outcome, repeated
from console.pages.link.rendering import render, told
from console.pages.plans.grants import offered, ticked
from console.pages.queue import changes, lead, prospects
from console.pages.queue.editor import Editor
from memory.evidence.for_users import action_of, evidence_of


@csrf_exempt
@require_http_methods(list(FORM))
def approve(request: HttpRequest) -> HttpResponse:
    """Show the call that the link names. Only a POST decides it: mail scanners open links."""
    token = request.GET.get("token", "")
    try:
        refuse_nul(request)
        user, call = links.resolve(token)
        throttle.count_for(call.id, limits.LINK_REQUESTS_PER_MINUTE, "This link")
        erasure_hold.check(call.tenant)
        return _Page(request, user, call, token).answer()
    except (throttle.RateLimited, erasure_hold.Erasing) as problem:
        response = told("too_many", status=problem.status)
        response["Retry-After"] = str(problem.extra["retry_after"])
        return response
    except NotFound as problem:
        return repeated(request, token) or told("dead_link", status=problem.status)
    except Invalid as problem:
        return told("unreadable", status=problem.status)


class _Page:
    """One request for a link that is still good."""

    def __init__(self, request: HttpRequest, user: Actor, call: Call, token: str) -> None:
        self._request, self._user, self._call, self._token = request, user, call, token
        self._tool: Tool = registry.tool_named(call.tenant_id, call.tool)
        shown = note_of(call, token)
        self._context = {"call": call, "token": token, "shown": shown, "action": action_of(call)}

    def answer(self) -> HttpResponse:
        call, posted = self._call, self._request.POST
        try:
            if posted.get("action") == "reject":
                stop = "stop_asking" in posted
                review.reject(actor=self._user, call=call, version=call.version, stop_asking=stop)
                return told("rejected")
            if "edit" in self._request.GET:
                return self._edit()
            if posted.get("action") == "approve":
                return self._approve(None)
        except TooLarge as problem:
            return self._show(problem="This is too large to change here.", status=problem.status)
        except (Conflict, Forbidden, Invalid) as problem:
            if not review.queue(self._user).filter(id=call.id, version=call.version).exists():
                again = repeated(self._request, self._token)
                return again or told("overtaken", status=problem.status)
            return self._show(problem="Your answer did not count.", status=problem.status)
        return self._show()

    def _show(self, problem: str = "", status: int = 200) -> HttpResponse:
        call, label = self._call, self._tool.label
        evidence = evidence_of(call, label)
        context = {
            **offered(self._user, call, self._tool, evidence),
            "problem": problem,
            "cannot_run": bool(prospects.why_it_cannot_run(call, self._tool)),
            "evidence": evidence,
            "doubtful": any(each.doubtful for each in evidence.values),
            "can_stop": call.tainted and bool(recipients_in(label, call.arguments)),
            "warnings": lead.warnings(call, label),
            "changes": changes.of_file(call, label),
            **changes.content_of(call),
        }
        return render("call", self._context | context, status)

    def _edit(self) -> HttpResponse:
        editor, problem = Editor(self._call.arguments, self._tool, self._request.POST), ""
        if self._request.POST.get("action") == "approve":
            try:
                if editor.valid:
                    return self._approve(editor.arguments)
            except Invalid as refusal:
                _mark(editor, refusal)
            fault = "That change is not allowed." if editor.valid else "Correct the marked field."
            problem = f"Nothing was approved. {fault}"
        context = self._context | {"editor": editor, "problem": problem}
        return render("edit", context, 400 if problem else 200)

    def _approve(self, arguments: dict[str, Any] | None) -> HttpResponse:
        user, call = self._user, self._call
        terms = ticked(self._request.POST, call, call.version)
        after = grants.approve(
            actor=user, call=call, version=call.version, arguments=arguments, terms=terms
        )
        return outcome(user, after, call.version, ticked=bool(terms))


def _mark(editor: Editor, refusal: Invalid) -> None:
    """Mark the fields at fault. A policy's own reason is worded for staff, so it is left out."""
    if refusal.code == Unsendable.code:
        name, _, problem = refusal.detail.rpartition(CANNOT_SEND)[2].partition(": ")
        editor.add_error(name, capfirst(problem))
        return
    editor.add_error(refusal.extra.get("argument"), refusal.detail)
    if refusal.code != "schema_mismatch":
        for control in editor.controls.values():
            control.error = control.error and "This is not allowed."
