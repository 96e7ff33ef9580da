"""Listing, making and retiring standing plans."""

from django.db.models import Sum
from django.http import HttpResponse
from django.urls import path

from agents import access
from agents.gate.conditions import blanks_in
from agents.models import Agent, Role, StandingPlan, Tool
from agents.plans import standing
from agents.plans.declaring import plan_denial
from agents.tools import registry
from console.pages.common import drafts
from console.pages.common.base import FORM, POST, PageRequest, ProblemShown, done, page, show
from console.pages.common.fields import set_choices
from console.pages.common.paging import paginate
from console.pages.plans import suggested
from console.pages.plans.forms import PlanForm
from console.pages.tools.advice import Adviser, arguments, not_in_schema
from console.pages.tools.conditions import in_words


@page()
def listing(request: PageRequest) -> HttpResponse:
    rows = access.in_tenant(StandingPlan, request.actor).select_related("agent")
    paged = paginate(request, rows.annotate(used=Sum("filled__used", default=0)))
    tools = registry.look_up(request.tenant.id, (plan.tool for plan in paged.rows))
    plans = [_described(plan, tools[plan.tool]) for plan in paged.rows]
    return show(request, "plans/list.html", {"paged": paged, "plans": plans})


@page()
def detail(request: PageRequest, id: str) -> HttpResponse:
    plan = access.one(access.in_tenant(StandingPlan, request.actor), id)
    calls = access.calls(request.actor).filter(plan__standing=plan)
    tool = registry.tool_named(plan.tenant_id, plan.tool)
    context = {
        **_described(plan, tool),
        "values": blanks_in(plan.arguments),
        "concerns": list(Adviser(request.actor).within_audience(tool.label, plan.arguments)),
        "paged": paginate(request, calls.select_related("run__agent", "run__user")),
    }
    return show(request, "plans/plan.html", context)


@page(Role.ADMIN, methods=FORM)
def create(request: PageRequest) -> HttpResponse:
    context = suggested.prefilled(request)
    form = PlanForm(drafts.sent(request), initial=context.get("initial"))
    tools = [(name, name) for name in registry.current_labels(request.actor)]
    agents = access.in_tenant(Agent, request.actor).order_by("name").values_list("name", "name")
    set_choices(form, tool=[("", "Choose…"), *tools], agent=[("", "Every agent"), *agents])
    if request.method == "POST" and form.is_valid():
        with ProblemShown(request):
            context["replay"] = suggested.unseen_replay(request, form.cleaned_data)
            if not context["replay"]:
                plan = standing.create(actor=request.actor, **form.cleaned_data)
                return done(request, "The plan is in force.", "plan", plan.id)
    chosen = registry.tool_named(
        request.tenant.id, request.GET.get("tool", form["tool"].value() or "")
    )
    context["known"] = {"arguments": [argument.name for argument in arguments(chosen)]}
    return show(request, "plans/new.html", {"form": form, **context})


@page(Role.ADMIN, Role.SECURITY, methods=POST)
def retire(request: PageRequest, id: str) -> HttpResponse:
    plan = access.one(access.in_tenant(StandingPlan, request.actor), id)
    standing.retire(actor=request.actor, plan=plan)
    return done(request, "The plan lets nothing more through.", "plan", id)


def _described(plan: StandingPlan, tool: Tool) -> dict[str, object]:
    return {
        "plan": plan,
        "rules": in_words(plan.arguments, tool.label),
        "denial": plan_denial(tool, plan.arguments, blanks=True),
        "unknown": not_in_schema(tool, plan.arguments),
        "unnamed": [a.name for a in arguments(tool) if a.required and a.name not in plan.arguments],
    }


urlpatterns = [
    path("", listing, name="plans"),
    path("new/", create, name="plan-new"),
    path("<id>/", detail, name="plan"),
    path("<id>/retire", retire, name="plan-retire"),
]
