"""Storing a validated file in parts. Any process can resume an import at its next part."""

import time
from collections.abc import Collection, Iterator
from datetime import datetime

from django.db import connection, transaction
from django.utils import timezone

from agents import access, audit, limits
from agents.actors import Actor
from agents.db import locks
from agents.db.bulk import chunks
from agents.errors import Conflict, Invalid, NotFound
from agents.models import EndUser, Role
from agents.text import UNSTORABLE, storable
from agents.worker.wake import wake
from memory import namespaces
from memory.eligibility.quarantines import Quarantines, binding_covers
from memory.importing.parse import Contents, Memory
from memory.models import Import, ImportPart, Namespace, Record
from memory.records import storing, twins
from memory.rules import passages
from memory.rules.admission import Draft
from memory.rules.authority import EXTERNAL
from memory.rules.terms import Terms

RULE = "imported"
PART = 500  # memories in one transaction
_SQLITE_RETRY_SECONDS = 0.1  # how often a writer that waits for the database tries again

Known = dict[tuple[str, str | None], str]  # (claim key, user it was imported for) -> record id


@transaction.atomic
def start(
    *, actor: Actor, contents: Contents, file_name: str, user: str = "", shared: str = ""
) -> Import:
    """Queue the memories for a user's own namespace, or for the shared one of that name."""
    actor.require(Role.ADMIN)
    locks.share_tenant(actor.tenant_id)  # or an erasure could miss the rows of its user
    namespace = _namespace(actor, user, shared)
    memories = _with_user_ids(contents.memories, namespace)
    batch = Import.objects.create(
        tenant_id=actor.tenant_id,
        namespace=namespace,
        file_name=storable(file_name)[-255:],
        started_by=actor.name,
        total=len(memories),
        inactive=contents.inactive,
        of_others=contents.of_others,
    )
    parts = chunks(memories, PART)
    ImportPart.objects.bulk_create((ImportPart(batch=batch, memories=p) for p in parts), 20)
    audit.record(actor, "import.started", batch.id, namespace=batch.namespace_id, total=batch.total)
    wake("memory.import")
    return batch


@transaction.atomic
def stop(*, actor: Actor, batch: Import) -> Import:
    """Stop an import. What is already stored stays, and the rest of the file is dropped."""
    actor.require(Role.ADMIN, Role.SECURITY)
    storing.lock_namespace(batch.namespace_id)
    batch = access.one(access.in_tenant(Import, actor), batch.id)
    if batch.state != Import.State.RUNNING:
        raise Conflict(f"The import has already {batch.state}.", code="wrong_state")
    batch.parts.all().delete()
    _end(actor, batch, Import.State.STOPPED)
    return batch


def progress(batch: Import) -> Iterator[Import]:
    """Store part after part, and yield the import as it stands after each."""
    while batch.state == Import.State.RUNNING:
        yield (batch := advance(batch))
        if batch.state == Import.State.RUNNING and connection.vendor == "sqlite":
            time.sleep(_SQLITE_RETRY_SECONDS)  # or agents would wait for the whole import


@transaction.atomic
def advance(batch: Import) -> Import:
    locks.share_tenant(batch.tenant_id)
    storing.lock_namespace(batch.namespace_id)
    batch = Import.objects.select_related("namespace").get(id=batch.id)
    if batch.state != Import.State.RUNNING:
        return batch
    if part := batch.parts.order_by("id").first():
        _store(batch, [Memory(*each) for each in part.memories])
        part.delete()
        batch.save()
    if not batch.parts.exists():
        _end(Actor.system(batch.tenant_id), batch, Import.State.FINISHED)
    return batch


def _namespace(actor: Actor, user: str, shared: str) -> Namespace:
    if bool(user) == bool(shared):
        raise Invalid("Name either a user or a shared namespace to import into.")
    if shared:
        found = access.in_tenant(Namespace, actor).filter(user=None, name=storable(shared)).first()
        if not found:
            raise NotFound(
                f"There is no shared namespace {shared!r:.80}. An admin creates one in the "
                "console, under Memory."
            )
        return found
    if len(user) > limits.USER_CHARS or UNSTORABLE.search(user):
        raise Invalid(f"A user's name is text of up to {limits.USER_CHARS} characters.")
    # Memories usually move in before their user's first run.
    owner, _ = EndUser.objects.get_or_create(tenant_id=actor.tenant_id, name=user)
    return namespaces.of_user(owner)


def _with_user_ids(memories: list[Memory], namespace: Namespace) -> list[Memory]:
    """Replace the users' names with ids, so that erasing a user finds their rows.

    Rows for a user's own namespace need no id, as the whole namespace is that user's.
    """
    names = {memory.user for memory in memories if memory.user and namespace.shared}
    ids: dict[str, str] = {}
    for chunk in chunks(sorted(names)):
        new = [EndUser(tenant_id=namespace.tenant_id, name=name) for name in chunk]
        EndUser.objects.bulk_create(new, ignore_conflicts=True)
        users = EndUser.objects.filter(tenant_id=namespace.tenant_id, name__in=chunk)
        ids.update(users.values_list("name", "id"))
    return [memory._replace(user=ids.get(memory.user, "")) for memory in memories]


def _store(batch: Import, memories: list[Memory]) -> None:
    records = [_record(batch, memory) for memory in memories]
    known, barred = _known_claims(batch, {record.claim_key for record in records})
    barred |= twins.barred(batch.tenant_id, batch.namespace_id, records)
    new, restated = [], []
    for record in records:
        claim = (record.claim_key, record.imported_for_id)
        if record.claim_key in barred:
            batch.quarantined += 1
        elif earlier := known.get(claim) or known.get((record.claim_key, None)):
            batch.repeated += 1
            restated.append(earlier)
        else:
            known[claim] = record.id
            new.append(storing.Entry(record))
    storing.restate(restated)
    storing.store(new)
    batch.added += len(new)


def _known_claims(batch: Import, keys: Collection[str]) -> tuple[Known, set[str]]:
    """Return the claims that the namespace has had in any state, and those under quarantine.

    Counting every state stops an old export from bringing back what was corrected or rejected. One
    user's active row is not a repeat for another user, who would lose it if the first were erased.
    """
    same = Record.objects.filter(claim_key__in=keys)
    rows = same.filter(namespace_id=batch.namespace_id)
    own = dict(rows.values_list("id", "claim_key"))
    in_use = rows.filter(state=Record.State.ACTIVE, superseded_at=None)
    users = dict(in_use.values_list("id", "imported_for"))
    quarantines = Quarantines.of(batch.tenant_id)
    barred = {own[id] for id in quarantines.blocked(own)}
    if quarantines.binding:
        named = binding_covers().filter(case__tenant_id=batch.tenant_id, depth=0)
        barred.update(same.filter(id__in=named.values("ref")).values_list("claim_key", flat=True))
    return {(key, users.get(id)): id for id, key in own.items()}, barred


def _record(batch: Import, memory: Memory) -> Record:
    observed, until = (
        datetime.fromisoformat(each) if each else None
        for each in (memory.observed_at, memory.valid_until)
    )
    draft = Draft(
        Record.Kind.OBSERVATION,
        memory.text,
        EXTERNAL,
        taints=True,
        caveats=passages.limiting(memory.text),
        terms=Terms(valid_until=until),
        follows_seen=False,
    )
    # A correction needs newer evidence, so a date in the future would put it beyond correction.
    observed = min(observed or batch.created_at, batch.created_at)
    return storing.record_from(
        draft,
        batch.namespace,
        batch=batch.id,
        imported_for_id=memory.user or None,
        rule=RULE,
        observed_at=observed,
    )


def _end(actor: Actor, batch: Import, state: Import.State) -> None:
    batch.state, batch.ended_at = state, timezone.now()
    batch.save()
    counts = {"added": batch.added, "repeated": batch.repeated, "quarantined": batch.quarantined}
    audit.record(actor, f"import.{state}", batch.id, **counts)


def outcome(batch: Import) -> list[tuple[int, str]]:
    """Return counts of what became of the memories, with labels. Only "added" is kept at zero."""
    rest = [
        (batch.repeated, "already there"),
        (batch.quarantined, "kept out by a quarantine"),
        (batch.inactive, "left out as deleted, archived or paused"),
        (batch.of_others, "left out as not this user's"),
    ]
    return [(batch.added, "added"), *(each for each in rest if each[0])]
