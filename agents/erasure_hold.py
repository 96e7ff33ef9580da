"""While a large erasure finds and removes its text, the tenant gives out no stored text.

Until the search has ended nobody knows which rows hold a copy. Agents still report what they read
and have new calls decided, as neither gives them anything that was stored.
"""

from datetime import datetime

from django.db.models import F

from agents.errors import Problem
from agents.models import Call, Tenant

# Nobody can review or claim a call during the hold, so in these states its deadline stands still.
PAUSED = (Call.State.QUEUED, Call.State.APPROVED)

# The API operations that go on. Any other is held, so a new one is safe before it is listed here.
OPERATIONS = frozenset(
    [
        *("start_run", "get_run", "end_run", "mark_run", "begin_turn", "begin_thread_turn"),
        *("report_message", "report_content", "report_result", "start_reader"),
        *("register_tools", "list_run_tools", "propose_call", "propose_calls", "render"),
        *("list_events", "export_audit", "open_quarantine", "erase", "get_erasure"),
    ]
)


class Erasing(Problem):
    status = 429
    code = "erasure_in_progress"


def check(tenant: Tenant) -> None:
    """Refuse at once, so that no request waits for the erasure on one of the server's threads."""
    if tenant.erasing:
        raise Erasing(
            "An erasure is under way, and no stored text is given out until it has found every "
            "copy. Try again shortly. The console shows security staff how far it has come.",
            retry_after=2,
        )


def extend_deadlines(tenant_id: str, start: datetime, end: datetime) -> None:
    """Give waiting calls back the time that a hold took. Hold the tenant's lock exclusively."""
    waiting = Call.objects.filter(tenant_id=tenant_id, state__in=PAUSED, due_at__gt=start)
    waiting.update(due_at=F("due_at") + (end - start))
