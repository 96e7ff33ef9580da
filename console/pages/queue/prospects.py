"""What would become of a waiting call if it were approved now."""

from django.db import transaction

from agents.calls import lease, locking, requirements
from agents.calls.facts import Facts
from agents.dispatch.connectors import find_connector, options_of, secret_of
from agents.errors import Problem
from agents.models import Call, Tool


def why_it_cannot_run(call: Call, tool: Tool) -> str:
    """Return what would now stop a queued call however people vote, or "" if nothing would."""
    if call.state != Call.State.QUEUED:
        return ""
    with transaction.atomic():
        facts = Facts.for_dispatch(locking.lock(call), tool)
        verdict = facts.situation.stop or requirements.obstacle(facts)
    if verdict and verdict.decision == "deny":
        return verdict.reason
    if tool.label.executor != call.executor:
        return lease.EXECUTOR_CHANGED.reason
    if call.executor != "harness":
        try:
            connector = find_connector(call.tenant_id, tool.label.connector, kind=call.executor)
            secret_of(connector)  # each fails if it was stored under another install secret
            options_of(connector)
        except Problem as problem:
            return problem.detail
    return ""
