"""Idempotency-Key: a request is carried out once, however often it is sent."""

import json
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents import audit, limits
from agents.actors import Actor
from agents.db import locks
from agents.db.compiled import compiled, insert
from agents.errors import Invalid, Problem
from agents.models import Run, StoredRequest
from agents.text import digest, storable

Outcome = dict[str, Any]  # ids and flags, from which the answer is built anew each time


class KeyReused(Problem):
    status = 422
    code = "idempotency_key_reused"


@transaction.atomic
def once(
    actor: Actor,
    key: str,
    request: object,
    perform: Callable[[], Outcome | None],
    keep: Callable[[Outcome], bool],
) -> tuple[Outcome, bool]:
    """Return the outcome, and whether it is an earlier request's. A failed request keeps no key."""
    if not 0 < len(key) <= limits.IDEMPOTENCY_KEY_CHARS:
        raise Invalid(f"An Idempotency-Key is 1 to {limits.IDEMPOTENCY_KEY_CHARS} characters.")
    key_digest = digest(actor.user_id + storable(key))  # an app's bound keys do not share them
    request_digest = audit.keyed(json.dumps(request, sort_keys=True))
    locks.exclusive(f"{actor.id}:{key_digest}")  # wait for a concurrent request with this key
    for stored in _stored(actor.id, key_digest):
        if stored.request_digest != request_digest:
            started = {"run": stored.outcome["run"]} if "run" in stored.outcome else {}
            raise KeyReused("This Idempotency-Key was used for a different request.", **started)
        return stored.outcome, True
    outcome = perform() or {}
    if not keep(outcome):
        return outcome, False
    stored = StoredRequest(
        tenant_id=actor.tenant_id,
        actor_id=actor.id,
        key_digest=key_digest,
        request_digest=request_digest,
        outcome=outcome,
    )
    insert(stored)
    return outcome, False


@compiled
def _stored(actor_id: str, key_digest: str) -> QuerySet[StoredRequest]:
    return StoredRequest.objects.filter(actor_id=actor_id, key_digest=key_digest)


def forget_old() -> None:
    """Delete expired keys, except any that started a run which is still open.

    Without that key, a repeated request would carry on the conversation in a new, clean run.
    """
    now = timezone.now()
    old = StoredRequest.objects.filter(created_at__lt=now - timedelta(days=limits.IDEMPOTENCY_DAYS))
    runs = {id: outcome.get("run") for id, outcome in old.values_list("id", "outcome")[:5000]}
    if not runs:
        return
    still_open = Run.objects.filter(id__in=set(runs.values()) - {None}, ended_at=None)
    kept = set(still_open.values_list("id", flat=True))
    old.filter(id__in=[id for id in runs if runs[id] in kept]).update(created_at=now)
    old.filter(id__in=runs).delete()
