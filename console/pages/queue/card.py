"""One call: what it will do, why it was stopped, and the evidence."""

from typing import Any

from django.http import HttpResponse
from django_htmx.http import HttpResponseClientRedirect

from agents import access, states
from agents.calls import groups, locking, requirements, reservations, review, routing
from agents.dispatch.smtp import refused_recipients
from agents.gate.decision import LIMITS
from agents.gate.label import Label
from agents.masking.arguments import secret_values
from agents.models import Call, Role, Source, TaintEvent
from agents.tools import registry
from console.pages.common.base import FORM, PageRequest, ProblemShown, page, show
from console.pages.plans.grants import offered
from console.pages.queue import actions, detected, duplicates, lead, limits, writes
from console.pages.queue.changes import content_of, of_file
from console.pages.queue.filters import Filters
from console.pages.queue.history import SENT_BACK, WHY, Moment, history_of
from console.pages.queue.images import images_of
from console.pages.queue.prospects import why_it_cannot_run
from console.pages.tools.conditions import in_words
from memory.evidence.seen_text import SeenTexts, seen_texts
from memory.evidence.tracing import Tracer, task_of
from memory.evidence.values import headline_of, marked_values, receipt_of

_DESTINATIONS = 8  # at the top of the card
_IMAGES = 20


@page(methods=FORM)
def card(request: PageRequest, id: str) -> HttpResponse:
    filters = Filters.of(request)
    if request.method == "POST":
        with ProblemShown(request):
            return actions.act(request, access.call(request.actor, id), filters)

    call = current(request, id)
    tool = registry.tool_named(call.tenant_id, call.tool)
    approvers = list(requirements.approvals(call).select_related("member"))
    has_voted = any(vote.member_id == request.actor.id for vote in approvers)
    rules = limits.rules_of(call)
    images = list(images_of(call, tool.label).items())
    previous, following = filters.beside(call, backwards=True), filters.beside(call)
    broken = limits.for_card(request, call, tool)
    unsaid = [rule for rule in rules if not (rule in LIMITS and broken.get("faults"))]
    history = history_of(call, tool.label)
    came_back = _why_it_came_back(call, history)
    context = {
        **broken,
        "came_back": came_back,
        "cannot_run": why_it_cannot_run(call, tool),
        "warnings": lead.warnings(call, tool.label),
        "file_changes": of_file(call, tool.label),
        "call": call,
        "tool": tool,
        "headline": headline_of(call),
        "rules": rules,
        "why": " ".join(WHY[rule] for rule in unsaid if WHY.get(rule, came_back) != came_back),
        "plan_rules": call.plan and in_words(call.plan.arguments, tool.label),
        "filters": filters,
        "previous_url": previous and filters.url(previous),
        "next_url": following and filters.url(following),
        "actions": actions.offered(request.actor, call),
        "approvers": approvers,
        # If earlier votes count again and are enough, a voter may approve again to finish the call.
        "voted": has_voted and len(approvers) < call.approvals_needed,
        "successor": Call.objects.filter(previous=call).values_list("id", flat=True).first(),
        "history": history,
        "receipt": receipt_of(call),
        "error_source": _error_source(call),
        **content_of(call),
        "images": images[:_IMAGES],
        "more_images": len(images[_IMAGES:]),
        "watch": _fingerprint(call) if call.state in states.PENDING else "",
    }
    context |= _assignment(request, call) | duplicates.for_card(request.actor, call)
    context |= writes.for_card(request.actor, call, tool.effective_label)
    if "approve" in context["actions"]:
        context |= offered(request.actor, call, tool)
    return show(request, "queue/card.html", context | _evidence(call, tool.label))


@page()
def watch(request: PageRequest, id: str) -> HttpResponse:
    """Tell a polling card that its call changed. Only reload it if no decision is, or was, open."""
    call = access.call(request.actor, id)
    seen, url = request.headers.get("X-Showing", ""), Filters.of(request).url(id)
    if seen == _fingerprint(call):
        return HttpResponse(status=204)
    undecided = tuple(review.ACTIONS["reject"])
    if seen.startswith(undecided) or call.state in undecided:
        context = {"call": call, "url": url, "reservation": reservations.reservation_of(call)}
        return show(request, "queue/changed.html", context)
    return HttpResponseClientRedirect(url)


def current(request: PageRequest, id: str) -> Call:
    """Return the call with its deadline and any quarantine applied, even if no worker is up."""
    call = access.call(request.actor, id)
    return locking.current(call)[0] if call.state in states.PENDING else call


def _why_it_came_back(call: Call, history: list[Moment]) -> str:
    if call.state != Call.State.QUEUED:
        return ""
    if any(moment.words == SENT_BACK for moment in history):
        return WHY.get(call.rule, call.reason)
    return f"It repeats an earlier call. {call.previous.reason}" if call.previous else ""


def _error_source(call: Call) -> Source | None:
    """Return the call's result if it tells of a failure or of refused recipients."""
    went_well = call.state == Call.State.SUCCEEDED and not refused_recipients(call)
    return None if went_well or not (call.result and call.result.text) else call.result


def _fingerprint(call: Call) -> str:
    held = reservations.reservation_of(call)
    return f"{call.state}:{call.version}:{held.member_id if held else ''}:{call.flagged}"


def _assignment(request: PageRequest, call: Call) -> dict[str, Any]:
    if call.state not in groups.REROUTABLE:
        return {}
    may_reroute = request.actor.has(Role.ADMIN) and not routing.follows_rules(call)
    undecided = Call.objects.filter(id=call.id).exclude(state=Call.State.UNKNOWN)
    return {
        "reservation": reservations.reservation_of(call),
        "stranded": routing.stranded(undecided, call.tenant_id).exists(),
        "groups": groups.groups(request.actor) if may_reroute else [],
    }


def _evidence(call: Call, label: Label) -> dict[str, Any]:
    values, seen = marked_values(call, label), seen_texts(call)
    tracer = Tracer(seen, task_of(call.run), secret_values(call.arguments, label.secret_arguments))
    findings = tracer.findings_by_name(values, label)
    leading = lead.ranked(values, label, findings)
    requests = [each for each in seen.sources if each.from_user]
    return {
        "destinations": leading[:_DESTINATIONS],
        "suspects": [each for each in leading if each.suspect],
        "more_destinations": len(leading[_DESTINATIONS:]),
        "values": [(each, findings[each.name]) for each in values],
        "task": tracer.without_secrets(call.run.task),
        "requests": [(each, tracer.without_secrets(each.text or "")) for each in requests],
        "seen": seen,
        "untrusted_sources": [each for each in seen.sources if not each.trusted],
        "taint": _taint(call, seen),
        **detected.for_card(call, seen, tracer),
    }


def _taint(call: Call, seen: SeenTexts) -> dict[str, Any] | None:
    event = TaintEvent.objects.filter(run_id=call.run_id).order_by("id").first()
    if not (call.tainted and event):
        return None
    source = next((each for each in seen.sources if event.ref in (each.id, each.call_id)), None)
    return {"event": event, "source": source}
