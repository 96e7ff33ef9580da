"""A run's user: who they are, what they may be shown, and the audiences that reports state."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from agents import audit, limits
from agents.audiences import is_unattended, people_of
from agents.errors import Conflict
from agents.gate.audience import EVERYONE, NOBODY, PUBLIC, UNNAMED, USER, Audience, Entries, stated
from agents.gate.decision import deny
from agents.gate.recipients import entries_of
from agents.models import NamedAudience, Run
from agents.runs.observing import is_observed

_LONG_LIST = 32  # a list with more entries is kept once, and not in each run and call

NOT_SHOWN = deny("outside_audience", "This run's user may not learn that text. Tell them so.")


def introduce(run: Run, addresses: Sequence[str] | None, handed_on_by: Sequence[Run]) -> None:
    """Set an unsaved run's addresses, and whether anyone reads its answers."""
    inherited: list[str] = next((each.addresses for each in handed_on_by if each.addresses), [])
    run.addresses = list(addresses or inherited)
    run.unattended = run.agent.unattended and all(map(is_unattended, handed_on_by))
    # What the others read from now on can reach this run's model, and so its user.
    locks = [each.lock for each in handed_on_by if each.unattended and each.id != run.rebuilds_id]
    if locks and not run.unattended:
        Run.objects.filter(lock__in=locks, unattended=True).update(unattended=False)


def may_show(run: Run, audience: Audience) -> bool:
    """Return whether the run's model may be given text that only this audience may learn."""
    return not audience.stated or people_of(run).may_be_shown(audience) or is_observed(run)


def require_reader(run: Run) -> None:
    """Refuse a run that has just inherited, from unattended work, what its user may not learn.

    The user could already ask an attended run for all that it holds, so that may always go on.
    """
    others = filter(None, (run.parent, run.branch_of, run.continues))
    # `introduce` clears a run's own mark once any relative is attended, whatever that run holds.
    unattended = (each.unattended or each.agent.unattended for each in others)
    if not may_show(run, run.audience) and any(unattended):
        raise Conflict(
            "The other run holds text that the user may not learn. Only an unattended agent may "
            "take its work on. Start a new conversation instead.",
            code=NOT_SHOWN.rule,
        )


def recorded(run: Run, written: Sequence[str] | None) -> Entries | None:
    """Return the audience that a report states, as it is kept. None states none."""
    if written is None:
        return None
    people = people_of(run)
    entries = people.directory.record(written, people.user)
    own = entries & people.user.entries
    if len(entries) > _LONG_LIST:
        entries = frozenset([PUBLIC if PUBLIC in entries else _keep_once(run.tenant_id, entries)])
    # The user is also listed by name, so that they stay in the intersection of any such lists.
    return entries | own | {f"{USER}:{people.user.name}"} if own else entries


def salvaged(run: Run, sent: Sequence[Any]) -> Audience:
    """Return those who are in all the audiences of a refused report: nobody, if one is faulty."""
    if len(sent) > limits.SOURCES_PER_REPORT + 1:
        return NOBODY
    try:
        lists = [recorded(run, entries_of(each)) or frozenset() for each in sent]
    except ValueError:
        return NOBODY
    return reduce(Audience.narrow, map(stated, lists), EVERYONE)


def _keep_once(tenant_id: str, entries: Entries) -> str:
    """Store a list under a name made from its digest, and return that name."""
    members = sorted(entries)
    name = "\n".join(members)
    while True:  # a name is taken by a shorter list if a member has been erased from this one
        name = UNNAMED + audit.keyed(name)[:40]
        row, _ = NamedAudience.objects.get_or_create(
            {"members": members}, tenant_id=tenant_id, name=name
        )
        if row.members == members:
            return name
