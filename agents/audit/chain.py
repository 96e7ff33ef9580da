"""The audit log's hash chain, which shows whether a row was altered or removed.

A request only inserts its row. A worker chains the rows afterwards, in the order it finds them.
"""

import hashlib
import json
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC
from itertools import groupby
from typing import Any

from django.conf import settings
from django.db import connection, transaction
from django.utils.crypto import constant_time_compare, salted_hmac

from agents.db import locks
from agents.models import AuditEvent, AuditHead, Horizon
from agents.worker.time_slices import Pace, run_for

logger = logging.getLogger(__name__)
BATCH = 1000
_SEAL = "UPDATE agents_auditevent SET sequence = %s, seal = %s WHERE id = %s"


@dataclass
class Finding:
    """The result of verifying a chain: its last entry, its rows still unsealed, and its faults."""

    sequence: int = 0
    seal: str = ""
    unsealed: int = 0
    faults: list[str] = field(default_factory=list)


def content(event: AuditEvent) -> dict[str, Any]:
    """Return the parts of a row that its seal covers."""
    return {
        "id": event.id,
        "tenant": event.tenant_id,
        "at": event.created_at.astimezone(UTC).isoformat(timespec="microseconds"),
        "actor": {"kind": event.actor_kind, "id": event.actor_id, "name": event.actor_name},
        "action": event.action,
        "subject": event.subject,
        "detail": event.detail,
    }


def link(previous: str, covered: dict[str, Any]) -> str:
    text = json.dumps(covered, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(f"{previous}{text}".encode()).hexdigest()


def seal_new(seconds: float = 2) -> bool:
    """Append the unsealed rows to their tenants' chains. Return True if the time ran out first."""
    return run_for(seconds, _sealing())


def _sealing() -> Iterator[None]:
    broken: set[str] = set()
    pace, unsealed = Pace(most=BATCH), AuditEvent.objects.filter(sequence=None).order_by("id")
    while (waiting := unsealed.exclude(tenant__in=broken)).exists():
        with pace.transaction() as size:
            locks.exclusive("audit chain")
            events = sorted(waiting[:size], key=lambda event: event.tenant_id)
            for tenant_id, own in groupby(events, lambda event: event.tenant_id):
                if not _extend(tenant_id, list(own)):
                    logger.error("The audit chain of %s is broken. Verify it.", tenant_id)
                    broken.add(tenant_id)
        if len(events) < size:
            return
        yield


def verify(tenant_id: str, anchor: tuple[int, str] | None = None) -> Finding:
    """Check a tenant's chain from its horizon on.

    `anchor` is a sequence number and seal kept outside the database.
    """
    horizon = Horizon.of(tenant_id)
    found = _verify(horizon, anchor)
    cut_meanwhile = found.faults and Horizon.of(tenant_id).sequence != horizon.sequence
    return verify(tenant_id, anchor) if cut_meanwhile else found


def _verify(horizon: Horizon, anchor: tuple[int, str] | None) -> Finding:
    tenant_id = horizon.tenant_id
    rows = AuditEvent.objects.filter(tenant_id=tenant_id)
    head = AuditHead.objects.filter(tenant_id=tenant_id).first()
    end = head.sequence if head else 0
    found = Finding(max(horizon.sequence - 1, 0), horizon.previous_seal)
    found.unsealed, anchored = rows.filter(sequence=None).count(), anchor is None
    if not is_signed(horizon):
        found.faults.append(f"This install did not archive the entries before {horizon.sequence}.")
    kept = rows.filter(sequence__range=(horizon.sequence, end))
    for event in kept.order_by("sequence", "id").iterator(BATCH):
        sequence = event.sequence or 0
        if sequence != found.sequence + 1:
            found.faults.append(f"The chain jumps from {found.sequence} to {sequence}.")
        elif event.seal != link(found.seal, content(event)):
            found.faults.append(f"Entry {sequence} (row {event.id}) was altered.")
        found.sequence, found.seal = sequence, event.seal or ""
        anchored |= anchor == (found.sequence, found.seal)
    if found.sequence < end:
        found.faults.append(f"Entries {found.sequence + 1} to {end} were removed.")
    elif head and not (is_signed(head) and head.seal == found.seal):
        found.faults.append("The chain's head is not the one that this install signed.")
    if not rows.exists():
        found.faults.append("The log is empty, and lacks even the tenant's creation.")
    if not anchored:
        found.faults.append("The chain does not hold the expected entry.")
    found.faults += _past_the_head(tenant_id)
    return found


def sign_again(tenant_id: str) -> bool:
    """Re-sign a head that was signed with a lost key, and return whether that was needed.

    This vouches for the log as it stands, so the caller must record that it was done.
    """
    head = AuditHead.objects.filter(tenant_id=tenant_id).first()
    if not head or is_signed(head):
        return False
    ends: list[AuditHead | Horizon] = [head, *Horizon.objects.filter(tenant_id=tenant_id)]
    for each in ends:
        each.signature = signature(each)
        each.save(update_fields=["signature"])
    return True


@transaction.atomic
def _past_the_head(tenant_id: str) -> list[str]:
    locks.exclusive("audit chain")  # a worker may have sealed more since the head was read
    end = AuditHead.objects.filter(tenant_id=tenant_id).values_list("sequence", flat=True).first()
    beyond = AuditEvent.objects.filter(tenant_id=tenant_id, sequence__gt=end or 0)
    return ["The chain's head was moved back or removed."] if beyond.exists() else []


def _extend(tenant_id: str, events: list[AuditEvent]) -> bool:
    head = AuditHead.objects.filter(tenant_id=tenant_id).first()
    if head and not is_signed(head):  # extending a forged head would vouch for it
        return False
    head = head or AuditHead(tenant_id=tenant_id, sequence=0, seal="")
    sealed = []
    for event in events:
        head.sequence, head.seal = head.sequence + 1, link(head.seal, content(event))
        sealed.append((head.sequence, head.seal, event.id))
    with connection.cursor() as cursor:
        cursor.executemany(_SEAL, sealed)
    head.signature = signature(head)
    head.save()
    return True


def signature(end: AuditHead | Horizon) -> str:
    # Not `audit.keyed`: staff can get that digest of any text, by giving the text as a reason.
    seal = end.seal if isinstance(end, AuditHead) else f"after {end.previous_seal}"
    signed = f"{end.tenant_id} {end.sequence} {seal}"
    return salted_hmac(
        "pratique.chain", signed, settings.DIGEST_KEY, algorithm="sha256"
    ).hexdigest()


def is_signed(end: AuditHead | Horizon) -> bool:
    """Return whether this install signed one end of a chain. An uncut start needs no signature."""
    uncut = isinstance(end, Horizon) and not (end.sequence or end.previous_seal)
    return uncut or constant_time_compare(end.signature, signature(end))
