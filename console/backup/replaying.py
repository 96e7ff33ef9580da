"""Applying the lost period's audit log again. Only what takes something away is applied.

The log is chained but not signed, so no line that somebody added can grant anything.
"""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial
from typing import TypeVar

from django.db import transaction
from django.db.models import Model

from agents import access, audit, states
from agents.actors import Actor
from agents.audiences import set_unattended
from agents.calls import budgets, locking, restore_hold, results
from agents.errors import Invalid, NotFound, Problem
from agents.identity import keys, members, suspension, tenants
from agents.models import Agent, Call, EndUser, Key, Member, Restore, StandingPlan
from agents.plans import standing
from agents.runs.observing import set_observe_mode
from agents.runs.writers import Writers, set_writers
from agents.states import State
from console.backup import log, logins, quarantines
from console.backup.log import Entry
from console.backup.repeats import Repeats
from memory.erasure import erasing, large, targets
from memory.models import Erasure

M = TypeVar("M", bound=Model)
Apply = Callable[[Actor, Entry], str]

NEWER = "It was made after the backup, so it is not here."
_OUTCOMES = ("call.succeeded", "call.rejected", "call.cancelled")
_NO_CHANGE = ("call.", "grant.", "image.", "restore.", "quarantine.exported", "connector.tested")
_BY_HAND = {
    "quarantine.released": "A release is never replayed. The case stays open: release it again.",
    "quarantine.confirmed": "The case stays open, and so still binds. Confirm it again.",
    "call.dispatched": "It was sent, and is newer than the backup. Do not let it be made again.",
}


def replay(*, actor: Actor, lines: Iterable[bytes]) -> Restore:
    """Verify the whole log, then apply the entries that no earlier replay has applied.

    The keys and logins that it leaves standing then work again.
    """
    with transaction.atomic():
        restore = restore_hold.lock(actor)
    open_calls = {
        *restore.doubts.values_list("call_id", flat=True),
        *access.in_tenant(Call, actor).filter(state=State.UNKNOWN).values_list("id", flat=True),
    }
    wanted: list[tuple[Entry, Apply]] = []
    end = restore.replayed_to or restore.backup_at
    repeats = Repeats(restore)
    levels: dict[str, tuple[budgets.Level, datetime]] = {}  # each total's last
    for entry in log.entries(restore, lines):
        end = max(end, entry.at)
        repeats.follow(entry)
        for id, level in entry.detail.get("totals", {}).items():
            levels[id] = budgets.Level(*level), entry.at
        if entry.subject in open_calls and (_says_sent(entry) or entry.action in _OUTCOMES):
            wanted.append((entry, _call))
        elif _says_sent(entry) and (originals := repeats.originals(entry.subject)):
            wanted.append((entry, partial(_repeated, originals)))
        elif entry.action in _APPLY or _needs_a_person(entry):
            wanted.append((entry, _APPLY.get(entry.action, _by_hand)))
    for entry, apply in wanted:
        _once(actor, entry, apply)
    for erasure in list(access.in_tenant(Erasure, actor).filter(ended_at=None).order_by("id")):
        large.wait_for(erasure)
    with transaction.atomic():
        restore = restore_hold.lock(actor)
        for id, (level, at) in levels.items():  # last, as a call found to be sent is charged
            budgets.catch_up(actor.tenant_id, id, level, at)
        suspension.end(actor, only=restore)
        restore.replayed_to = end
        restore.save(update_fields=["replayed_to"])
        audit.record(actor, "restore.replayed", restore.id, to=end.isoformat())
    return restore


def _says_sent(entry: Entry) -> bool:
    """Whether the entry says that a call was sent, or was marked sent after an earlier restore."""
    found = entry.action == "restore.call_decided" and entry.detail["sent"]
    return found or entry.action == "call.dispatched"


def _needs_a_person(entry: Entry) -> bool:
    by_staff = entry.actor_kind in ("person", "operator")
    return entry.action in _BY_HAND or (by_staff and not entry.action.startswith(_NO_CHANGE))


@transaction.atomic
def _once(actor: Actor, entry: Entry, apply: Apply) -> None:
    restore = restore_hold.lock(actor)
    if restore.changes.filter(sequence=entry.sequence).exists():
        return
    try:
        with transaction.atomic():
            applied, note = True, apply(actor, entry)
    except Problem as problem:
        applied, note = False, problem.detail
    restore.changes.create(
        sequence=entry.sequence,
        at=entry.at,
        actor_name=entry.actor_name,
        action=entry.action,
        subject=entry.subject,
        applied=applied,
        note=note,
    )


def _subject(model: type[M], actor: Actor, entry: Entry) -> M:
    if found := access.in_tenant(model, actor).filter(pk=entry.subject).first():
        return found
    raise NotFound(NEWER)


def _by_hand(actor: Actor, entry: Entry) -> str:
    raise Invalid(_BY_HAND.get(entry.action, "Not replayed. Do it again if it is still wanted."))


def _call(actor: Actor, entry: Entry) -> str:
    if _says_sent(entry):
        restore_hold.decide(actor=actor, call_id=entry.subject, sent=True)
        return "It was sent, and will not be sent again."
    call = locking.lock(_subject(Call, actor, entry))
    if entry.action == "call.succeeded" and call.state == State.UNKNOWN:
        evidence = f"Entry {entry.sequence} of the audit log from before the restore."
        results.record_finding(actor, call, succeeded=True, evidence=evidence)
    elif entry.action != "call.succeeded" and call.state in states.WAITING:
        state = State(entry.action.removeprefix("call."))
        states.move(actor, call, state, reason=f"The call was {state}. It has not run.")
        # A cancelled call can be requested again, so a person still says whether that was sent.
        if state == State.REJECTED:
            restore_hold.decide(actor=actor, call_id=call.id, sent=False)
    return f"The call is {call.state}."


def _repeated(originals: set[str], actor: Actor, entry: Entry) -> str:
    for id in sorted(originals):
        restore_hold.decide(actor=actor, call_id=id, sent=True)
    return f"It was sent in place of {' or '.join(sorted(originals))}, which will not be sent."


def _quarantine(actor: Actor, entry: Entry) -> str:
    try:
        return quarantines.reopen(actor, entry)
    except NotFound as error:
        if "watch_digest" in entry.detail:
            raise
        raise NotFound(
            f"Its {entry.detail['kind']}, {entry.detail['target']}, is newer than the backup, so "
            "there is nothing to cover."
        ) from error


def _erase(actor: Actor, entry: Entry) -> str:
    try:
        target = _subject(targets.MODELS[entry.subject[:3]], actor, entry)
    except NotFound:
        raise NotFound(f"{NEWER} Older copies of its text may be: erase those.") from None
    erasing.erase(actor=actor, target=target, reason="Erased again after a restore.")
    return "Erased again."


def _revoke(actor: Actor, entry: Entry) -> str:
    keys.revoke_key(actor=actor, key=_subject(Key, actor, entry))
    return "Revoked again."


def _expire(actor: Actor, entry: Entry) -> str:
    key, end = _subject(Key, actor, entry), datetime.fromisoformat(entry.detail["expires_at"])
    key.expires_at = min(end, key.expires_at or end)
    key.save(update_fields=["expires_at"])
    audit.record(actor, "key.rotated", key.id, expires_at=key.expires_at.isoformat())
    return f"It expires on {key.expires_at:%Y-%m-%d at %H:%M} UTC. Its successor is lost."


def _disable(model: type[Agent] | type[EndUser], actor: Actor, entry: Entry) -> str:
    tenants.set_disabled(actor=actor, subject=_subject(model, actor, entry), disabled=True)
    return "Disabled again."


def _enforce(actor: Actor, entry: Entry) -> str:
    set_observe_mode(actor=actor, agent=_subject(Agent, actor, entry), on=False)
    return "Observe mode is off again."


def _attend(actor: Actor, entry: Entry) -> str:
    set_unattended(actor=actor, agent=_subject(Agent, actor, entry), on=False)
    return "Its users count as reading its answers again."


def _writers(actor: Actor, entry: Entry) -> str:
    if entry.detail["writers"] != Writers.OUTSIDERS:
        return _by_hand(actor, entry)
    set_writers(actor=actor, agent=_subject(Agent, actor, entry), writers=Writers.OUTSIDERS)
    return "Its messages count as outsiders' again."


def _take_roles(actor: Actor, entry: Entry) -> str:
    member = _subject(Member, actor, entry)
    before, after = set(entry.detail["before"]), set(entry.detail["after"])
    if taken := before - after:
        members.set_roles(actor=actor, member=member, roles=set(member.roles) - taken)
    given = f"Not given again: {', '.join(sorted(after - before))}." if after - before else ""
    if not taken:
        raise Invalid(given or "No role changed.")
    return f"Taken away again: {', '.join(sorted(taken))}. {given}".strip()


def _retire(actor: Actor, entry: Entry) -> str:
    standing.retire(actor=actor, plan=_subject(StandingPlan, actor, entry))
    return "Retired again."


_APPLY: dict[str, Apply] = {
    "quarantine.opened": _quarantine,
    "erasure.started": _erase,
    "erasure.done": _erase,
    "key.revoked": _revoke,
    "key.rotated": _expire,
    "agent.disabled": partial(_disable, Agent),
    "user.disabled": partial(_disable, EndUser),
    "agent.enforced": _enforce,
    "agent.attended": _attend,
    "agent.writers_changed": _writers,
    "member.roles_changed": _take_roles,
    "member.password_changed": logins.void_password,
    "member.password_reset": logins.void_password,
    "member.password_voided": logins.void_password,
    "member.factor_added": logins.require_factor,
    "member.factor_removed": logins.remove_factors,
    "member.factor_replaced": logins.remove_factors,
    "member.factors_reset": logins.remove_factors,
    "member.recovery_code_used": logins.use_codes,
    "plan.retired": _retire,
}
