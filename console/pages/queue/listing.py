"""The list of calls, and rejecting several at once. Approving is one at a time, from the card."""

from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.template.defaultfilters import pluralize
from django.utils import timezone

from agents import access, limits
from agents.calls import groups, requirements, reservations, review, routing
from agents.errors import Conflict, Forbidden, Invalid
from agents.gate.decision import LIMITS
from agents.models import Agent, Call, Role
from agents.text import digest
from agents.tools import registry
from console.pages.common.base import FORM, PageRequest, ProblemShown, done, page, show
from console.pages.common.fields import posted_reason
from console.pages.common.paging import paginate
from console.pages.queue import duplicates, inbox, lead
from console.pages.queue.actions import whole_number
from console.pages.queue.filters import RISKS, SHOWN, Filters
from console.pages.queue.limits import names_of


@page(methods=FORM)
def calls(request: PageRequest) -> HttpResponse:
    filters = Filters.of(request)
    if request.method == "POST":
        with ProblemShown(request):
            return _reject_ticked(request, filters)

    found = filters.rows().select_related("run__agent", "run__user", "group")
    paged = paginate(request, found.annotate(voted=filters.voted()), *filters.call_list.order)
    ids = [call.id for call in paged.rows]
    votes = dict(requirements.approvals(*paged.rows).values_list("call").annotate(n=Count("*")))
    tabs = inbox.tabs(request)
    taken = reservations.live().filter(call__in=ids, call__state=Call.State.QUEUED)
    reserved = {each.call_id: each.member.name for each in taken}
    copies = duplicates.queued_counts(request.actor, paged.rows)
    stranded = routing.stranded(review.queue(request.actor), request.tenant.id).count()
    showing = [(c.id, c.state, c.version, c.flagged, c.group_id) for c in paged.rows]
    news = (showing, votes, tabs, reserved, list(copies.values()), stranded)
    fingerprint = digest(f"{news}{timezone.now():%H%M}")[:16]
    if request.headers.get("X-Showing") == fingerprint:
        return HttpResponse(status=204)

    tools = registry.look_up(request.tenant.id, (call.tool for call in paged.rows))
    leads, rows, above = lead.for_rows(paged.rows, tools), [], ""
    for call in duplicates.together(paged.rows) if filters.state == "queued" else paged.rows:
        rows.append(
            {
                "call": call,
                **leads[call.id],
                "limits": names_of(call),
                "votes": votes.get(call.id),
                "reserved_by": reserved.get(call.id),
                "copies": copies.get(call.digest, 0),
                "repeat": call.digest in copies and call.digest == above,
            }
        )
        above = call.digest
    context = {
        "filters": filters,
        "paged": paged,
        "rows": rows,
        "tabs": tabs,
        "stranded": stranded,
        "fingerprint": fingerprint,
        "may_reject": request.actor.has(Role.REVIEWER)
        and filters.state in review.ACTIONS["reject"],
        "ticked": request.POST.getlist("call"),
    }
    if request.htmx:
        return show(request, "queue/live.html", context)
    return show(request, "queue/list.html", context | _choices(request, filters))


def _choices(request: PageRequest, filters: Filters) -> dict[str, object]:
    """Return the filters' options, with any name from the URL so that its filter shows as set."""
    names = {
        "tool": registry.tools_of(request.tenant.id).values_list("name", flat=True),
        "agent": access.in_tenant(Agent, request.actor).values_list("name", flat=True),
    }
    offered = {
        f"{name}s": sorted({*known, filters.given.get(name, "")} - {""})
        for name, known in names.items()
    }
    menus = {"risks": RISKS, "shown": SHOWN, "limits": LIMITS}
    return {**offered, **menus, "groups": groups.groups(request.actor)}


def _reject_ticked(request: PageRequest, filters: Filters) -> HttpResponse:
    request.actor.require(Role.REVIEWER)
    reason, ticked = posted_reason(request, "reason"), request.POST.getlist("call")
    if not 0 < len(ticked) <= limits.PAGE_SIZE:
        raise Invalid(f"Tick between 1 and {limits.PAGE_SIZE} calls to reject.")
    versions = {
        access.one(access.calls(request.actor), id): whole_number(version)
        for id, _, version in (each.partition(":") for each in ticked)
    }
    rejected = 0
    for call, version in versions.items():
        try:
            review.reject(actor=request.actor, call=call, version=version, reason=reason)
            rejected += 1
        except (Conflict, Forbidden) as conflict:
            messages.warning(request, f"Not rejected: {call.tool} ({call.id}). {conflict.detail}")
    return done(request, f"Rejected {rejected} call{pluralize(rejected)}.", filters.url())
