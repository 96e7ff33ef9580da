"""Storing a validated file in parts. Any process can resume an import at its next part."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from agents import access, audit, limits
from agents.actors import Actor
from agents.db import locks
from agents.db.bulk import chunks
from agents.errors import Conflict, Invalid, NotFound
from agents.models import EndUser, Role
from agents.text import UNSTORABLE, storable
from agents.worker.time_slices import Pace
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
from memory.search import dialogue

RULE = "imported"
PART = 500  # memories in one row, and the most in one transaction
PREVIEWED = 10  # memories
PREVIEW_LASTS = timedelta(days=1)
_COMPARED = (
    *("claim_key", "text", "state", "expired"),
    *("superseded_at", "valid_until", "imported_for"),
)


@transaction.atomic
def start(
    *,
    actor: Actor,
    contents: Contents,
    file_name: str,
    user: str = "",
    shared: str = "",
    preview: bool = False,
) -> Import:
    """Queue the memories for a user's own namespace, or for the shared one of that name.

    With `preview`, none is stored until an admin calls `confirm`.
    """
    actor.require(Role.ADMIN)
    locks.share_tenant(actor.tenant_id)  # or an erasure could miss the rows of its user
    namespace = _namespace(actor, user, shared)
    memories = _with_user_ids(contents.memories, namespace)
    batch = Import.objects.create(
        tenant_id=actor.tenant_id,
        namespace=namespace,
        state=Import.State.CHECKED,
        file_name=storable(file_name)[-255:],
        started_by=actor.name,
        total=len(memories),
        blank=contents.blank,
        inactive=contents.inactive,
        of_others=contents.of_others,
        notes=contents.notes,
    )
    parts = chunks(memories, PART)
    ImportPart.objects.bulk_create((ImportPart(batch=batch, memories=p) for p in parts), 20)
    if not preview:
        return confirm(actor=actor, batch=batch)
    audit.record(actor, "import.checked", batch.id, namespace=batch.namespace_id, total=batch.total)
    return batch


def first_memories(batch: Import) -> list[Record]:
    """Return the first records that an import has yet to store, unsaved."""
    part = batch.parts.order_by("id").first()
    return [_record(batch, Memory(*each)) for each in part.memories[:PREVIEWED]] if part else []


@transaction.atomic
def confirm(*, actor: Actor, batch: Import) -> Import:
    """Let a worker store an import that was previewed. To confirm twice changes nothing."""
    actor.require(Role.ADMIN)
    batch = _locked(actor, batch)
    if batch.state == Import.State.STOPPED:
        raise Conflict("The import has been stopped. Upload the file again.", code="wrong_state")
    if batch.state == Import.State.CHECKED:
        batch.state = Import.State.RUNNING
        batch.save()
        facts = {"namespace": batch.namespace_id, "total": batch.total}
        audit.record(actor, "import.started", batch.id, **facts)
        wake("memory.import")
    return batch


@transaction.atomic
def stop(*, actor: Actor, batch: Import) -> Import:
    """Stop an import. What is already stored stays, and the rest of the file is dropped."""
    actor.require(Role.ADMIN, Role.SECURITY)
    batch = _locked(actor, batch)
    if batch.ended_at:
        raise Conflict(f"The import has already {batch.state}.", code="wrong_state")
    _end(actor, batch, Import.State.STOPPED)
    return batch


def drop_unconfirmed() -> None:
    """Stop the imports whose preview nobody confirmed, so that their text is not kept."""
    old = Import.objects.filter(ended_at=None, created_at__lt=timezone.now() - PREVIEW_LASTS)
    for batch in old.filter(state=Import.State.CHECKED):
        with transaction.atomic():
            actor = Actor.system(batch.tenant_id)
            if _locked(actor, batch).state == Import.State.CHECKED:
                _end(actor, batch, Import.State.STOPPED)


def _locked(actor: Actor, batch: Import) -> Import:
    storing.lock_namespace(batch.namespace_id)
    return access.one(access.in_tenant(Import, actor), batch.id)


def progress(batch: Import) -> Iterator[Import]:
    """Store part after part, and yield the import as it stands after each."""
    pace = Pace(most=PART)
    while batch.state == Import.State.RUNNING:
        with pace.transaction() as size:
            batch = advance(batch, size)
        yield batch


@transaction.atomic
def advance(batch: Import, size: int = PART) -> Import:
    """Store up to `size` memories of the next part."""
    locks.share_tenant(batch.tenant_id)
    storing.lock_namespace(batch.namespace_id)
    batch = Import.objects.select_related("namespace").get(id=batch.id)
    if batch.state != Import.State.RUNNING:
        return batch
    if part := batch.parts.order_by("id").first():
        _store(batch, [Memory(*each) for each in part.memories[:size]])
        if rest := part.memories[size:]:
            batch.parts.filter(id=part.id).update(memories=rest)
        else:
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
    alike, barred = _known_claims(batch, {record.claim_key for record in records})
    barred |= twins.barred(batch.tenant_id, batch.namespace_id, records)
    new, restated = [], []
    for record in records:
        # An erased record has only its key left, and stands for every text with that key.
        same = [r for r in alike[record.claim_key] if r.claim == record.claim or not r.text]
        in_use = [r for r in same if r.state == Record.State.ACTIVE and not r.superseded_at]
        if record.claim_key in barred:
            batch.quarantined += 1
        elif repeat := next((each for each in in_use if _covers(each, record)), None):
            batch.repeated += 1
            restated.append(repeat.id)
        elif len(in_use) < len(same):  # or an old export would bring it back
            batch.removed += 1
        else:
            alike[record.claim_key].append(record)
            new.append(storing.Entry(record))
    storing.restate(restated)
    storing.store(new)
    batch.added += len(new)


def _covers(stored: Record, new: Record) -> bool:
    """Whether `stored` makes `new` needless. Another user's row does not: they may be erased."""
    return stored.imported_for_id in (None, new.imported_for_id) and stored.outlasts(new)


def _known_claims(batch: Import, keys: Collection[str]) -> tuple[dict[str, list[Record]], set[str]]:
    """Return the namespace's records with these claim keys, and the keys under quarantine."""
    same = Record.objects.filter(claim_key__in=keys)
    own = {each.id: each for each in same.filter(namespace_id=batch.namespace_id).only(*_COMPARED)}
    quarantines = Quarantines.of(batch.tenant_id)
    barred = {own[id].claim_key for id in quarantines.blocked(own)}
    if quarantines.binding:
        named = binding_covers().filter(case__tenant_id=batch.tenant_id, depth=0)
        barred.update(same.filter(id__in=named.values("ref")).values_list("claim_key", flat=True))
    alike = defaultdict(list)
    for each in own.values():
        if not each.expired and each.state != Record.State.HELD:
            alike[each.claim_key].append(each)
    return alike, barred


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
        sitting=dialogue.sitting(batch.namespace_id, batch.id, observed)
        if memory.observed_at
        else "",
    )


def _end(actor: Actor, batch: Import, state: Import.State) -> None:
    batch.parts.all().delete()
    batch.state, batch.ended_at = state, timezone.now()
    batch.save()
    counts = {
        name: getattr(batch, name) for name in ("added", "repeated", "removed", "quarantined")
    }
    audit.record(actor, f"import.{state}", batch.id, **counts)


def outcome(batch: Import) -> list[tuple[int, str]]:
    """Return counts of what became of the file's rows, with labels. Only the first may be zero."""
    rest = [
        (batch.repeated, "already there"),
        (batch.removed, "kept out as erased, rejected or corrected before"),
        (batch.quarantined, "kept out by a quarantine"),
        (batch.blank, "left out as they have no text"),
        (batch.inactive, "left out as deleted or retired"),
        (batch.of_others, "left out as not this user's"),
        (batch.total - batch.done if batch.ended_at else 0, "left out as the import was stopped"),
    ]
    checked = batch.state == Import.State.CHECKED
    first = (batch.total, "to import") if checked else (batch.added, "added")
    return [first, *(each for each in rest if each[0])]
