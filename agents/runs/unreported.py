"""Private output that a model may have seen, though its harness has not reported it yet.

Its report can narrow the audience to anyone. So until then nobody counts as named in the audience.
"""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from agents.db.compiled import compiled
from agents.gate.audience import UNSTATED, Audience
from agents.gate.context import Context
from agents.gate.label import Label
from agents.models import Call, Run
from agents.runs.ancestry import ancestors


def may_narrow(call: Call, label: Label) -> bool:
    """Return whether a call that is being leased will have such output. Only those are indexed.

    The server itself gets the output of a call that it runs, so no model sees that early.
    """
    return label.private and call.executor == "harness" and _may_name_someone(call.run)


def exists(run: Run, before: Call | None = None) -> bool:
    """Return whether there is such output, counting only calls leased `before` a call's turn."""
    families = {
        family
        for id, leased_at, family in _without_result(run.conversation)
        if not before or _precedes(id, leased_at, before)
    }
    if not families or run.family in families:
        return bool(families)
    # What a branch reads reaches only the runs below it.
    branches = Run.objects.filter(id__in=families, branch_of__isnull=False)
    apart = set(branches.values_list("id", flat=True))
    return bool(families - apart or apart & ancestors(run.planner or run).keys())


def context_of(run: Run, before: Call | None = None) -> Context:
    """Return the run's context, to be handed to where no later report of the run would reach."""
    # A private tool's lease makes the run private, so most runs need no query.
    if run.private and _may_name_someone(run) and exists(run, before):
        return run.context.join(Context(audience=UNSTATED))
    return run.context


def _may_name_someone(run: Run) -> bool:
    """Where no audiences are stated, this is false from a run's first private result on."""
    audience: Audience = run.audience
    return audience.narrow(UNSTATED) != audience


def _precedes(id: str, leased_at: datetime, call: Call) -> bool:
    # Ids are exact where they are known. Times depend on the servers' clocks.
    return id not in call.turn if call.turn else leased_at <= call.created_at


@compiled
def _without_result(conversation: str) -> QuerySet[Call, Any]:
    calls = Call.objects.filter(conversation=conversation, may_narrow=True, result=None)
    return calls.values_list("id", "dispatched_at", "run__family")
