"""Keeping what has been spent of budgets.

Each total is one row, which holds a sum for each of a hundred slices of the budget's window. A
slice counts until its last call has left the window. So a total costs the same however many calls
it holds, and an amount may count a hundredth of the window too long, but never too briefly.

Whoever may lease a call locks its totals, judges the call, and saves the totals with the lease.
A call that is allowed for the worker to run has no lease yet. Its amounts are promised: they count
against other calls for as long as it stays approved, so nothing has to be given back.
"""

import json
import math
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, NamedTuple, Self

from django.db import connection, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from agents import audit
from agents.db.bulk import chunks
from agents.db.compiled import compiled, upsert
from agents.gate import sentences
from agents.gate.label import Label
from agents.gate.limits import Budget, Charge, Spent, spending, total
from agents.models import BudgetTotal, Call, EndUser
from agents.text import digest

_SLICES = 100
_CHANGING = ("slices", "spent", "last_call", "due_at")


class _Debit(NamedTuple):
    budget: Budget
    charge: Charge
    row: BudgetTotal


class Level(NamedTuple):
    """How high a total stood after a call, as the audit log holds it."""

    tool: str
    budget: str
    holder: str
    window: int
    spent: str


class Totals:
    """The totals that some calls draw on. Calls that draw on the same one see each other's use."""

    def __init__(self, calls: Iterable[tuple[Call, Label]]) -> None:
        self._rows: dict[str, BudgetTotal] = {}
        self._debits = {call.id: list(self._debits_of(call, label)) for call, label in calls}
        self._changed: dict[str, BudgetTotal] = {}

    @classmethod
    def read(cls, call: Call, label: Label) -> Self:
        """Return a call's totals as they are now, to judge it without leasing it."""
        return cls([(call, label)])._loaded()

    @classmethod
    def lock(cls, *calls: tuple[Call, Label]) -> Self:
        """Return the totals, locked until the transaction ends. Missing ones are created for that.

        Lock all of a batch's at once, and before any store is written, or two batches could wait
        for each other.
        """
        totals = cls(calls)
        if connection.vendor == "sqlite":  # its transactions already run one at a time
            return totals._loaded()
        rows = [totals._rows[id] for id in sorted(totals._rows)]
        for id, slices in upsert(rows, "window", returning="slices").items():
            totals._rows[id].slices = json.loads(slices)
        return totals

    def spent(self, call: Call) -> Spent:
        """Return what counts against a call. One that holds a promise waits for no other."""
        debits = self._debits[call.id]
        competes = debits and call.executor != "harness" and call.decision != "allow"
        promises = _promises(call.tenant_id, call.tool) if competes else []
        return {
            (charge.budget, charge.by): total(
                [spent_of(row), *(Decimal(each[row.id][1]) for each in promises if row.id in each)]
            )
            for _, charge, row in debits
        }

    def promise(self, call: Call) -> None:
        """Note on an allowed call what the worker's claim will charge. The caller saves it."""
        call.charges = {row.id: ["", str(each.amount)] for _, each, row in self._debits[call.id]}

    def for_audit(self, call: Call) -> dict[str, Any]:
        """Return the audit detail of a call that is about to be charged, for `catch_up`.

        A sum is rounded up to a hundredth of its budget, to keep the call's amount out of the log.
        """
        levels = {}
        for budget, charge, row in self._debits[call.id]:
            step = (budget.sum and budget.most / 100) or Decimal(1)
            spent = step * math.ceil(total([spent_of(row), charge.amount]) / step)
            levels[row.id] = Level(row.tool, row.budget, row.holder, row.window, str(spent))
        return {"totals": levels} if levels else {}

    def charge(self, call: Call) -> None:
        """Add a call to its locked totals. The caller saves the call, and then calls `save`."""
        now, call.charges = timezone.now(), {}
        for _, charge, row in self._debits[call.id]:
            call.charges[row.id] = [_add(row, charge.amount, now), str(charge.amount)]
            row.last_call = call.id
            self._changed[row.id] = row

    def save(self) -> None:
        _save(self._changed.values())

    def _loaded(self) -> Self:
        for ids in chunks(self._rows):
            for id, slices in _slices(ids):
                self._rows[id].slices = slices
        return self

    def _debits_of(self, call: Call, label: Label) -> Iterator[_Debit]:
        for budget, charge in spending(label.budgets, call.arguments):
            holder = _holder(call, budget)
            id = total_id(call.tool, budget, holder, charge.by)
            new = BudgetTotal(
                id=id,
                tenant_id=call.tenant_id,
                tool=call.tool,
                budget=charge.budget,
                holder=holder,
                window=int(budget.period.total_seconds()) if budget.period else 0,
                due_at=timezone.now(),  # so that it is swept, if no call is charged to it
            )
            yield _Debit(budget, charge, self._rows.setdefault(id, new))


def total_id(tool: str, budget: Budget, holder: str, by: str) -> str:
    name = f"{tool} {budget.id} {holder} {by}"
    return (audit.keyed(name) if by else digest(name))[:32]


def spent_of(row: BudgetTotal) -> Decimal:
    """Return how much of a total is inside its window now."""
    return total(Decimal(amount) for _, amount in _live(row).values())


def charge(call: Call, label: Label) -> None:
    """Charge one call, whatever is left. The caller saves the call."""
    totals = Totals.lock((call, label))
    totals.charge(call)
    totals.save()


def settle(call: Call, outcome: str) -> None:
    """Give back what a call spent if it is about to fail, or take it again if it had not failed.

    A slice that this empties is kept while the window lasts, for the sake of such a late result.
    """
    failed = outcome == Call.State.FAILED
    if not call.charges or failed == (call.state == Call.State.FAILED):
        return
    rows = list(BudgetTotal.objects.filter(id__in=call.charges).order_by("id").select_for_update())
    for row in rows:
        number, text = call.charges[row.id]
        if entry := row.slices.get(number):
            change = Decimal(text).copy_negate() if failed else Decimal(text)
            entry[1] = str(total([Decimal(entry[1]), change]))
    _save(rows)


def catch_up(tenant_id: str, id: str, level: Level, at: datetime) -> None:
    """Raise a restored total to the level that it reached in the time that the restore lost."""
    rows = BudgetTotal.objects.select_for_update()
    row, _ = rows.get_or_create({**level._asdict(), "spent": 0}, id=id, tenant_id=tenant_id)
    _add(row, max(Decimal(level.spent) - spent_of(row), Decimal(0)), at)
    _save([row])


def sweep(limit: int = 2000) -> None:
    """Drop the slices that have left their windows, and the totals that have none left."""
    due = BudgetTotal.objects.filter(due_at__lte=timezone.now())
    if not due.exists():  # on SQLite, even an idle transaction takes the one write lock
        return
    with transaction.atomic():
        rows = list(due.order_by("due_at").select_for_update(skip_locked=True)[:limit])
        _save(rows)
        BudgetTotal.objects.filter(id__in=[row.id for row in rows if not row.slices]).delete()


class Use(NamedTuple):
    """How much of a budget is spent. It reads as "900 of 1,000 spent in the last 24 hours"."""

    budget: Budget
    spent: Decimal
    amount: Decimal | None = None  # what a call would add, if that can be read
    exceeded: bool = False  # by that call

    def __str__(self) -> str:
        budget = self.budget
        what = "spent" if budget.sum else "call made" if budget.max == 1 else "calls made"
        figures = f"{sentences.amount(self.spent)} of {sentences.amount(budget.max)}"
        return f"{figures} {what} {sentences.window(budget)}".strip()


def uses(call: Call, label: Label) -> list[Use]:
    """Return the use of each of a waiting call's budgets: of several totals, the fullest."""
    spent, found = Totals.read(call, label).spent(call), []
    for budget in label.budgets:
        charges = budget.assumed_charges(call.arguments)
        fullest = max(charges, key=lambda each: spent[each.budget, each.by] + each.amount)
        amount = fullest.amount if budget.charges(call.arguments) else None
        exceeded = budget.exceeded(call.arguments, spent)
        found.append(Use(budget, spent[fullest.budget, fullest.by], amount, exceeded))
    return found


def forget(user: EndUser) -> None:
    """Delete the totals of an erased user and their conversations. Shared totals stay."""
    theirs = Q(holder=user.id) | Q(holder__in=user.runs.values("id"))
    BudgetTotal.objects.filter(theirs, tenant_id=user.tenant_id).delete()


def totals_of(tenant_id: str, tool: str, budget: Budget) -> QuerySet[BudgetTotal]:
    """Return the totals of a budget in which something is spent."""
    return BudgetTotal.objects.filter(tenant_id=tenant_id, tool=tool, budget=budget.id, spent__gt=0)


def _holder(call: Call, budget: Budget) -> str:
    run = call.run
    return {
        "conversation": run.budgeted_as,
        "user": run.user_id,
        "agent": run.agent_id,
        "tenant": run.tenant_id,
    }[budget.per]


def _add(row: BudgetTotal, amount: Decimal, at: datetime) -> str:
    """Add an amount to the slice for that time, and return the slice's number."""
    time = at.timestamp()
    number = str(int(time * _SLICES / row.window) if row.window else 0)
    last, before = row.slices.get(number, (time, 0))
    row.slices[number] = [max(last, time), str(total([Decimal(before), amount]))]
    return number


def _live(row: BudgetTotal) -> dict[str, tuple[float, str]]:
    start = timezone.now().timestamp() - row.window if row.window else 0
    return {number: entry for number, entry in row.slices.items() if entry[0] > start}


def _save(rows: Collection[BudgetTotal]) -> None:
    """Save locked totals, without the slices that have left their windows."""
    for row in rows:
        row.slices = _live(row)
        row.spent = min(float(spent_of(row)), 1e300)  # a backup's JSON cannot hold infinity
        oldest = min((last for last, _ in row.slices.values()), default=0)
        refills = row.window or not row.slices
        row.due_at = datetime.fromtimestamp(oldest + row.window, UTC) if refills else None
    upsert(list(rows), *_CHANGING, returning="window")


@compiled
def _promises(tenant_id: str, tool: str) -> QuerySet[Call, Any]:
    calls = Call.objects.filter(tenant_id=tenant_id, state="approved", tool=tool, decision="allow")
    return calls.values_list("charges", flat=True)


@compiled
def _slices(ids: Collection[str]) -> QuerySet[BudgetTotal, tuple[str, object]]:
    return BudgetTotal.objects.filter(id__in=ids).values_list("id", "slices")
