"""Named stores, such as a scratch folder or drafts, through which a context reaches other runs.

A write is kept as a `StoreWrite`, and added to the `StoreTotal` of each of its keys. A read looks
only at totals, so it costs the same however many runs have written.

A restore loses writes, to stores that nobody can list. One total, under the key `_LOST`, stands for
them all. Every read finds it, unless that place was marked as emptied later.
"""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from agents import access, audit
from agents.actors import Actor
from agents.db import locks
from agents.db.bulk import chunks
from agents.db.compiled import compiled, insert, update
from agents.gate.audience import UNSTATED
from agents.gate.context import CLEAN, Context, left_in_store
from agents.gate.label import Label
from agents.ids import new_id
from agents.models import Call, Exposure, Role, Run, StoreTotal, StoreWrite
from agents.models.runs import CONTEXT_COLUMNS
from agents.runs import context, unreported
from agents.runs.context import Cause
from agents.runs.exposures import Entry, Position, hand_off, is_checkpoint
from agents.runs.places import Key, Place, places
from agents.tools import registry

_TOTALLED = (*CONTEXT_COLUMNS, "count", "last_write", "written_at", "tainted_by")
_LOST = Place("")
_EMPTIED = "emptied"  # in place of an item: the row says only when that part was last emptied


def read_by(call: Call, label: Label) -> list[Place]:
    return places(label.reads, label, call.run.user_id, call.arguments)


def writes_to(tenant_id: str, wanted: Sequence[Place]) -> QuerySet[StoreWrite]:
    """Return the writes that a reader of these places may see."""
    overlapping = Q(*(place.overlapping_rows() for place in wanted), _connector=Q.OR)
    rows = StoreWrite.objects.filter(overlapping, tenant_id=tenant_id)
    return rows if wanted else rows.none()


def totals(tenant_id: str, wanted: Iterable[Place]) -> list[StoreTotal]:
    """Return the totals of the writes that a reader of these places may see."""
    marks = {
        place: {(place.store, user, _EMPTIED) for user in ("", place.user)} for place in wanted
    }
    keys = {key for place in marks for key in (*place.read_keys(), *marks[place], _LOST)}
    found = _totals(tenant_id, keys)
    if lost := found.get(_LOST):
        since = {key for key, row in found.items() if row.written_at > lost.written_at}
        if all(since & each for each in marks.values()):
            del found[_LOST]
    return [row for row in found.values() if row.item != _EMPTIED]


def lost_at(tenant_id: str, store: str = "") -> datetime | None:
    """Return when writes were last lost, or None if all of `store` has been emptied since."""
    found = totals(tenant_id, [Place(store)])
    return next((row.written_at for row in found if _place(row) == _LOST), None)


def set_lost(tenant_id: str, at: datetime | None, restore_id: str) -> None:
    """Count every store as tainted and private, unless it is emptied after `at`. None undoes it."""
    StoreTotal.objects.filter(tenant_id=tenant_id, **_LOST._asdict()).delete()
    if at:
        unknown = {"tainted": True, "private": True, "audience": UNSTATED, "count": 1}
        _set_total(tenant_id, _LOST, written_at=at, tainted_by=restore_id, **unknown)


def context_read(call: Call, label: Label) -> Context:
    """Return the context of all who wrote what the call reads."""
    return _joined(totals(call.tenant_id, read_by(call, label)))


def read(actor: Actor, call: Call, label: Label) -> Context:
    """Give the call's locked run the context of those who wrote what it reads, and return that."""
    return receive(actor, call, totals(call.tenant_id, read_by(call, label)))


def receive(actor: Actor, call: Call, found: Sequence[StoreTotal]) -> Context:
    """Do what `read` does, with the totals already loaded."""
    if not found:
        return CLEAN
    writer = min((each.tainted_by for each in found if each.tainted), default="")
    why = None if call.run.tainted else (Cause.STORE, writer)
    context.propagate(actor, call.run, _joined(found), _lineage(call, found), why=why)
    return _joined(found)


def inherit_lineage(call: Call, label: Label) -> None:
    """Give the call's locked run the lineage of what the call reads, and none of its taint.

    The call has the store's text, so a quarantine must reach it. The model has not seen that text.
    """
    if found := totals(call.tenant_id, read_by(call, label)):
        context.propagate(Actor.system(call.tenant_id), call.run, entries=_lineage(call, found))


def version(call: Call, label: Label) -> str:
    """Return a value that changes with each write to what the call reads, and when it is emptied.

    The value counts writes, because writes need not commit in the order of their timestamps.
    """
    if not (found := totals(call.tenant_id, read_by(call, label))):
        return ""
    return f"{max(each.last_write for each in found)}:{sum(each.count for each in found)}"


def write(call: Call, label: Label, *, starting: bool, unseen: Context = CLEAN) -> None:
    """Leave the context of the call's locked run in the places that the call writes.

    This is done as the call starts and again with its result, and counts as one write. `unseen` is
    the context of a result that was withheld from the run, but that the tool may have stored.
    """
    if not label.writes:
        return
    run, written = call.run, []
    held = unreported.context_of(run, before=call) if starting else run.context
    left = left_in_store(held.join(unseen), output_trusted=call.output_trusted)
    for place in places(label.writes, label, run.user_id, call.arguments):
        key = {"tenant_id": run.tenant_id, "run": run, **place._asdict()}
        row = StoreWrite.objects.filter(**key).first() or StoreWrite(**key, count=0)
        row.context, row.written_at = row.context.join(left), timezone.now()
        row.log, row.position = Position.of(run)
        row.count += starting
        row.save()
        written.append((row, _place(row).write_keys(), int(starting)))
    if written:
        locks.exclusive(f"stores:{run.tenant_id}")
        _add_to_totals(run.tenant_id, written, run)


@transaction.atomic
def mark_emptied(
    *, actor: Actor, store: str, user_id: str = "", upto: datetime | None = None
) -> int:
    """Record an admin's statement that the real store, or one user's part, has been emptied.

    The statement covers neither a write after `upto`, the last that the admin saw, nor a call that
    is still writing. Returns the number of runs whose writes therefore stay.
    """
    actor.require(Role.ADMIN)
    locks.exclusive(actor.tenant_id)  # no write is being recorded meanwhile
    part = {"user": user_id} if user_id else {}
    writes = StoreWrite.objects.filter(tenant_id=actor.tenant_id, store=store, **part)
    tools = [name for name, each in registry.current_labels(actor).items() if store in each.writes]
    running = access.in_tenant(Call, actor).filter(state=Call.State.DISPATCHED, tool__in=tools)
    gone = writes.filter(written_at__lte=upto or timezone.now())
    gone = gone.exclude(run__in=running.values("run"))
    keys = {key for row in gone.only("store", "user", "item") for key in _place(row).write_keys()}
    writers, _ = gone.delete()
    _total_again(actor.tenant_id, store, keys)
    if lost_at(actor.tenant_id, store):
        _set_total(actor.tenant_id, Place(store, user_id, _EMPTIED), written_at=timezone.now())
    audit.record(actor, "store.emptied", actor.tenant_id, store=store, writers=writers, **part)
    return writes.values("run").distinct().count()


def _set_total(tenant_id: str, place: Place, **columns: object) -> None:
    StoreTotal.objects.update_or_create(
        tenant_id=tenant_id, **place._asdict(), defaults={"log": new_id("log"), **columns}
    )


def _total_again(tenant_id: str, store: str, keys: set[Key]) -> None:
    """Replace the totals of `keys`. The old totals' logs stay, as past readers refer to them."""
    for some in chunks(_totals(tenant_id, keys).values()):
        StoreTotal.objects.filter(id__in=[each.id for each in some]).delete()
    left = StoreWrite.objects.filter(tenant_id=tenant_id, store=store).order_by("id")
    _add_to_totals(tenant_id, [(row, _place(row).write_keys() & keys, row.count) for row in left])


def _add_to_totals(
    tenant_id: str, writes: Sequence[tuple[StoreWrite, set[Key], int]], writer: Run | None = None
) -> None:
    """Add each write to the totals of its keys, with the number of calls that it newly counts."""
    found = _totals(tenant_id, {key for _, keys, _ in writes for key in keys})
    entries = []
    for row, keys, count in writes:
        for key in keys:
            place = Place(*key)._asdict()
            new = StoreTotal(
                tenant_id=tenant_id, log=new_id("log"), written_at=row.written_at, **place
            )
            total = found.setdefault(key, new)
            total.context = total.context.join(row.context)
            total.tainted_by = total.tainted_by or (row.run_id if row.tainted else "")
            total.count += count
            total.last_write = max(total.last_write, row.id)
            total.written_at = max(total.written_at, row.written_at)
            total.position += 1
            # The entry names the writer too, so that a quarantine of that run reaches the store.
            entry = hand_off(row, row.run_id, indirect=True)._asdict()
            entry["checked"] = bool(writer and is_checkpoint(writer, total.position))
            entries.append(Exposure(run_id=row.run_id, **Position.of(total)._asdict(), **entry))
    insert(*entries)
    for total in (each for each in found.values() if each.id):
        update(total, *_TOTALLED)
    insert(*(each for each in found.values() if not each.id))


def _totals(tenant_id: str, keys: Collection[Key]) -> dict[Key, StoreTotal]:
    rows = (
        row
        for some in chunks(sorted(keys), 200)
        for row in _with_parts(tenant_id, *map(set, zip(*some, strict=True)))
    )
    return {key: row for row in rows if (key := _place(row)) in keys}


@compiled
def _with_parts(
    tenant_id: str, stores: Collection[str], users: Collection[str], items: Collection[str]
) -> QuerySet[StoreTotal]:
    rows = StoreTotal.objects.filter(tenant_id=tenant_id)
    return rows.filter(store__in=stores, user__in=users, item__in=items)


def _place(row: StoreWrite | StoreTotal) -> Place:
    return Place(row.store, row.user, row.item)


def _joined(found: Iterable[StoreTotal]) -> Context:
    return CLEAN.join(*(each.context for each in found))


def _lineage(call: Call, found: Iterable[StoreTotal]) -> list[Entry]:
    return [hand_off(each, call.id, indirect=True) for each in found]
