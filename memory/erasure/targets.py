"""What an erasure may name, and how much it would have to read."""

from typing import Any

from django.db.models import Q, QuerySet

from agents.models import Call, EndUser, Exposure, Run, Source
from memory.erasure import reach
from memory.models import Citation, Record

Target = Record | Source | EndUser
MODELS: dict[str, type[Target]] = {"mem": Record, "src": Source, "usr": EndUser}  # by id prefix

# An erasure is small, and takes one transaction, if no table has more rows than this for it:
SMALL_ROWS = 200  # that it reads and searches
SMALL_TENANT_ROWS = 20_000  # that the database scans, for staff's notes and for audiences


def with_id(id: str) -> Target:
    return MODELS[id[:3]].objects.get(id=id)


def reach_of(target: Target, *, forgetting: bool = False) -> reach.Reach:
    if isinstance(target, Record):
        return reach.of_record(target, forgetting=forgetting)
    return reach.of_source(target) if isinstance(target, Source) else reach.of_user(target)


def is_small(target: Target) -> bool:
    """Estimate from bounded counts whether the erasure is short enough for others to wait for."""
    scanned = (model.objects.filter(tenant_id=target.tenant_id) for model in (Record, Call, Source))
    large_tenant = any(rows[SMALL_TENANT_ROWS:].exists() for rows in scanned)
    return not (large_tenant or reads_over(target, SMALL_ROWS))


def reads_over(target: Target, limit: int) -> bool:
    """Whether the erasure's search would read more than `limit` rows of any one table."""
    if isinstance(target, EndUser):
        owner: str | None = target.id
    else:
        owner = target.run.user_id if target.run else None
    spaces = Q(namespace__user=None, run=None) if isinstance(target, EndUser) else Q(pk__in=[])
    if isinstance(target, Record):
        owner = target.namespace.user_id or target.imported_for_id or owner
        spaces = Q(namespace=target.namespace_id)
    records = Record.objects.filter(tenant_id=target.tenant_id)
    read: list[QuerySet[Any]] = [
        Run.objects.filter(user=owner),
        *(model.objects.filter(run__user=owner or "") for model in (Source, Call, Record)),
        records.filter(spaces | Q(namespace__user=owner or "")),
        *(model.objects.filter(ref=target.id) for model in (Citation, Exposure)),
    ]
    return any(rows[limit:].exists() for rows in read)
