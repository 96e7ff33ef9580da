"""The insights page. Its filters are in the URL."""

from datetime import timedelta
from typing import Any

from django import forms
from django.http import HttpResponse
from django.urls import path

from agents import access
from agents.errors import Invalid
from agents.gate.decision import LIMITS
from agents.insights import figures, order, suggestions, workload
from agents.insights.scope import Scope, scope_of
from agents.limits import NAME_CHARS
from agents.models import Agent, TaintEvent
from agents.tools import registry
from console.pages.common.base import PageRequest, page, show
from console.pages.insights import charts
from console.pages.tools.conditions import in_words

PERIODS = {"1": "Last 24 hours", "7": "Last 7 days", "30": "Last 30 days", "90": "Last 90 days"}
RATES = {"approved": "Approved as written", "changed": "Edited", "rejected": "Rejected"}


class Filters(forms.Form):
    days = forms.ChoiceField(label="Period", choices=list(PERIODS.items()), initial="30")
    agent = forms.CharField(required=False, max_length=NAME_CHARS, widget=forms.Select)
    tool = forms.CharField(required=False, max_length=NAME_CHARS, widget=forms.Select)

    def __init__(self, request: PageRequest) -> None:
        super().__init__({"days": "30", **request.GET.dict()})
        agents = access.in_tenant(Agent, request.actor)
        for field, rows in (("agent", agents), ("tool", registry.tools_of(request.tenant.id))):
            # A tool can be called without ever being registered.
            names = {*rows.values_list("name", flat=True), self.data.get(field, "")} - {""}
            self.fields[field].widget.choices = [("", "Any"), *((n, n) for n in sorted(names))]


@page()
def overview(request: PageRequest) -> HttpResponse:
    form = Filters(request)
    if not form.is_valid():
        raise Invalid(f"The filter days is one of {', '.join(PERIODS)}, and the others are names.")
    days, agent, tool = (form.cleaned_data[name] for name in ("days", "agent", "tool"))
    scope = scope_of(request.actor, days=int(days), agent=agent, tool=tool)
    every = suggestions.suggest(request.actor)
    found = [each for each in every if agent in ("", each.agent) and tool in ("", each.tool)]
    tools = registry.look_up(request.tenant.id, (each.tool for each in found))
    context = {
        "form": form,
        "scope": scope,
        "suggestions": [
            (each, in_words(each.rules, tools[each.tool].label)) for each in found[: figures.TOP]
        ],
        "savings": workload.savings(request.actor, scope)[: figures.TOP],
        "hints": order.hints(request.actor, scope)[: figures.TOP],
        **_figures(scope, hourly=days == "1"),
    }
    return show(request, "insights/overview.html", context)


def _figures(scope: Scope, *, hourly: bool) -> dict[str, Any]:
    totals, waits = figures.totals(scope), figures.waits(scope)
    unit, time_format = ("hour", "%d %b %H:00") if hourly else ("day", "%d %b")
    causes = dict(TaintEvent.Cause.choices)
    return {
        "totals": totals,
        "decided_by": workload.by_approver(scope),
        "rates": [
            (name, totals[k], _share(totals[k], totals["decided"])) for k, name in RATES.items()
        ],
        "outcomes": charts.OUTCOMES,
        "unit": unit,
        "trend": charts.columns(figures.over_time(scope, unit), time_format),
        "tools": charts.bars(figures.by_tool(scope), list(charts.OUTCOMES)),
        "tasks": charts.bars(figures.by_task(scope), list(charts.OUTCOMES)),
        "causes": [
            {**row, "words": causes.get(row["cause"], "The call carried a handle")}
            for row in charts.bars(figures.by_cause(scope), ["stopped"])
        ],
        "limits": [
            {**row, "words": LIMITS[row["rule"]]}
            for row in charts.bars(figures.by_limit(scope), ["stopped"])
        ],
        "observed": charts.bars(figures.observed(scope), ["stopped"]),
        "spread": charts.bars(waits["spread"], ["decided"]),
        "median": _duration(waits["median"]),
        "slow": _duration(waits["slow"]),
    }


def _share(part: int, whole: int) -> str:
    """Format a percentage, never rounding "a few" to 0% or "nearly all" to 100%."""
    if 0 < part < whole / 100:
        return "<1%"
    if 0 < whole - part < whole / 100:
        return ">99%"
    return f"{part / whole:.0%}" if whole else ""


def _duration(wait: timedelta | None) -> str:
    if wait is None:
        return ""
    seconds = wait.total_seconds()
    units = (("d", 86400), ("h", 3600), ("min", 60))
    unit, size = next((each for each in units if seconds >= 2 * each[1]), ("s", 1))
    return f"{seconds / size:.0f} {unit}"


urlpatterns = [path("", overview, name="insights")]
