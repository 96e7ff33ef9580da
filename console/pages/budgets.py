"""Budgets, and who has spent how much of each."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from django.core.paginator import Paginator
from django.db.models import Count, Max
from django.http import HttpResponse
from django.urls import path

from agents import access
from agents.actors import Actor
from agents.calls import budgets
from agents.errors import NotFound
from agents.gate import sentences
from agents.gate.label import Label
from agents.gate.limits import Budget, folded
from agents.gate.paths import values_at
from agents.masking.arguments import masked
from agents.models import BudgetTotal, Call
from agents.tools import registry
from console.pages.common.base import PageRequest, page, show
from console.pages.common.paging import paginate

_BUDGETS = 10  # on one page
_FULLEST = 5  # totals of each budget in the list of all budgets
_ORDER = ("-spent", "-id")


class Listed(NamedTuple):
    tool: str
    label: Label
    number: int  # its place among the label's budgets, from 1
    budget: Budget


@page()
def listing(request: PageRequest) -> HttpResponse:
    in_use = access.in_tenant(BudgetTotal, request.actor).filter(spent__gt=0)
    rows = in_use.values_list("tool", "budget").annotate(Max("spent"), Count("id"))
    figures = {(tool, id): (most, count) for tool, id, most, count in rows}

    def fullness(each: Listed) -> float:
        return _share(figures.get((each.tool, each.budget.id), (0, 0))[0], each.budget)

    listed = sorted(_listed(request.actor), key=fullness, reverse=True)
    shown = Paginator(listed, _BUDGETS).get_page(request.GET.get("page"))
    cards = []
    for each in shown:
        count = figures.get((each.tool, each.budget.id), (0, 0))[1]
        totals = budgets.totals_of(request.tenant.id, each.tool, each.budget).order_by(*_ORDER)
        card = _card(request.actor, each, list(totals[:_FULLEST]) if count else [])
        cards.append(card | {"count": count, "more": count > _FULLEST})
    paged = {
        "first_url": "?page=1" if shown.has_previous() else "",
        "next_url": f"?page={shown.number + 1}" if shown.has_next() else "",
    }
    return show(request, "budgets/list.html", {"cards": cards, "paged": paged})


@page()
def one(request: PageRequest, tool: str, number: int) -> HttpResponse:
    found = [each for each in _listed(request.actor) if (each.tool, each.number) == (tool, number)]
    if not found:
        raise NotFound("The tool's label has no such budget.")
    paged = paginate(request, budgets.totals_of(request.tenant.id, tool, found[0].budget), *_ORDER)
    context = {"cards": [_card(request.actor, found[0], paged.rows)], "paged": paged, "only": tool}
    return show(request, "budgets/list.html", context)


def _listed(actor: Actor) -> list[Listed]:
    return [
        Listed(tool, label, number, budget)
        for tool, label in registry.current_labels(actor).items()
        for number, budget in enumerate(label.budgets, 1)
    ]


def _card(actor: Actor, listed: Listed, totals: Sequence[BudgetTotal]) -> dict[str, Any]:
    calls = Call.objects.select_related("run__user", "run__agent")
    last = calls.in_bulk([total.last_call for total in totals])
    privacy = access.Privacy(actor)
    rows: list[dict[str, Any]] = [
        {
            "holder": total.holder,
            "call": (call := last.get(total.last_call)),  # a restore may have lost it
            "item": call and not privacy.hides_call(call) and _item(listed, total, call),
            "use": budgets.Use(listed.budget, spent),
            "share": min(_share(float(spent), listed.budget), 1),
            "left": listed.budget.most - spent,
        }
        for total in totals
        if (spent := budgets.spent_of(total))
    ]
    rows.sort(key=lambda row: row["use"].spent, reverse=True)  # the saved order waits for a sweep
    return {"of": listed, "sentence": sentences.of_budget(listed.budget), "rows": rows}


def _item(listed: Listed, total: BudgetTotal, call: Call) -> str | None:
    """Return the value of `by` that a total is for, from its last call, unless erased or secret."""
    tool, label, _, budget = listed
    shown = masked(call.arguments, label.secret_arguments)
    for value in values_at(shown, budget.by) if budget.by else ():
        if (by := folded(value)) and budgets.total_id(tool, budget, total.holder, by) == total.id:
            return str(value)
    return None


def _share(spent: float, budget: Budget) -> float:
    return spent / budget.max if budget.max else float(spent > 0)


urlpatterns = [
    path("", listing, name="budgets"),
    path("<tool>/<int:number>/", one, name="budget"),
]
