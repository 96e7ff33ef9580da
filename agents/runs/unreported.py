"""Private output that a model may have seen, though its harness has not reported it yet.

Its report can narrow the audience to anyone. So until then nobody counts as named in the audience.
"""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from agents.db.compiled import compiled
from agents.gate.audience import UNSTATED
from agents.gate.context import Context
from agents.models import Call, Run
from agents.runs.ancestry import ancestors
from agents.tools import registry


def exists(run: Run, before: Call | None = None) -> bool:
    """Return whether there is such output, counting only calls leased `before` a call's turn."""
    calls = [
        (tool, family)
        for id, leased_at, tool, family in _without_result(run.conversation)
        if not before or _precedes(id, leased_at, before)
    ]
    if not calls:
        return False
    tools = registry.look_up(run.tenant_id, (tool for tool, _ in calls))
    families = {family for tool, family in calls if tools[tool].effective_label.private}
    if not families or run.family in families:
        return bool(families)
    # What a branch reads reaches only the runs below it.
    branches = Run.objects.filter(id__in=families, branch_of__isnull=False)
    apart = set(branches.values_list("id", flat=True))
    return bool(families - apart or apart & ancestors(run.planner or run).keys())


def context_of(run: Run, before: Call | None = None) -> Context:
    """Return the run's context, to be handed to where no later report of the run would reach."""
    # A private tool's lease makes the run private, so most runs need no query.
    if run.private and run.audience.narrow(UNSTATED) != run.audience and exists(run, before):
        return run.context.join(Context(audience=UNSTATED))
    return run.context


def _precedes(id: str, leased_at: datetime, call: Call) -> bool:
    # Ids are exact where they are known. Times depend on the servers' clocks.
    return id not in call.turn if call.turn else leased_at <= call.created_at


@compiled
def _without_result(conversation: str) -> QuerySet[Call, Any]:
    calls = Call.objects.filter(conversation=conversation, result=None, dispatched_at__isnull=False)
    # The server itself gets the output of a call that it runs, so no model sees that early.
    return calls.filter(executor="harness").values_list(
        "id", "dispatched_at", "tool", "run__family"
    )
