"""The approved calls that wait for a worker, and the threads that send them.

Each connector has its own threads, so Celery's threads never wait for a server. A call is claimed
only when a thread takes it up, so the next sweep finds whatever a dying worker had enqueued.
"""

from django.db.models import QuerySet
from django.utils import timezone

from agents import limits
from agents.dispatch.delivery import deliver
from agents.models import Call
from agents.tools import registry
from agents.worker.pool import KeyedThreadPool

senders = KeyedThreadPool(deliver, width=limits.SENDS_PER_CONNECTOR)


def approved() -> QuerySet[Call]:
    calls = Call.objects.filter(state=Call.State.APPROVED, due_at__gt=timezone.now())
    return calls.exclude(executor="harness")


def enqueue(calls: QuerySet[Call]) -> None:
    connectors: dict[tuple[str, str], str] = {}
    for id, tenant_id, tool in calls.order_by("due_at").values_list("id", "tenant_id", "tool"):
        if (tenant_id, tool) not in connectors:
            connectors[tenant_id, tool] = registry.tool_named(tenant_id, tool).label.connector
        senders.add((tenant_id, connectors[tenant_id, tool]), id)
