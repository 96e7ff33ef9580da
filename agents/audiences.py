"""A tenant's named audiences, and what the gate knows of the people round a run."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from django.db import transaction

from agents import audit, limits
from agents.actors import Actor
from agents.db import locks
from agents.errors import Conflict, FieldError, NotFound, TooLarge
from agents.gate.audience import (
    NAME,
    PUBLIC,
    UNNAMED,
    USER,
    Directory,
    Named,
    People,
    User,
    is_mailbox,
)
from agents.gate.fields import require_known
from agents.gate.recipients import entries_of
from agents.ids import new_id
from agents.models import Agent, NamedAudience, Role, Run, Tenant
from agents.tools import registry


class AudienceError(FieldError):
    """One `part` of one audience is wrong: its name, members or address."""

    code = "invalid_audience"

    def __init__(self, audience: str, part: str, problem: str) -> None:
        super().__init__(f"{audience:.80}.{part}", problem)
        self.audience, self.part = audience, part


def people_of(run: Run) -> People:
    """Return the people round a run. A locked run needs no query, unless audiences have changed."""
    return People(user_of(run), directory_of(run.tenant), not is_unattended(run))


def user_of(run: Run) -> User:
    return User(run.user.name, tuple(run.addresses))


def is_unattended(run: Run) -> bool:
    return run.unattended and run.agent.unattended


def directory_of(tenant: Tenant) -> Directory:
    return _directory(tenant.id, tenant.audiences_version)


@lru_cache(256)
def _directory(tenant_id: str, version: str) -> Directory:
    return directory_with(tenant_id, named_in(tenant_id) if version else {})


def directory_with(tenant_id: str, named: Mapping[str, Named]) -> Directory:
    """Return a directory of these audiences, and of the long lists that reports have carried."""

    def unnamed(name: str) -> list[str]:
        return (name.startswith(UNNAMED) and _members_of(tenant_id, name)) or []

    return Directory(named, unnamed)


def _members_of(tenant_id: str, name: str) -> list[str] | None:
    rows = NamedAudience.objects.filter(tenant_id=tenant_id, name=name)
    return rows.values_list("members", flat=True).first()


def named_in(tenant_id: str) -> dict[str, Named]:
    rows = NamedAudience.objects.filter(tenant_id=tenant_id).exclude(name__startswith=UNNAMED)
    return {row.name: Named(tuple(row.members), row.address) for row in rows.order_by("name")}


@transaction.atomic
def save(*, actor: Actor, audiences: Mapping[str, Named]) -> list[str]:
    """Create or replace these audiences, all or none. Return the names of those that changed."""
    actor.require(Role.ADMIN)
    locks.exclusive(actor.tenant_id)  # so that no call is being judged meanwhile
    before = named_in(actor.tenant_id)
    audiences = check(audiences, before)
    changed = [name for name, each in audiences.items() if each != before.get(name)]
    for name in changed:
        fields = {"members": list(audiences[name].members), "address": audiences[name].address}
        row, _ = NamedAudience.objects.update_or_create(
            fields, tenant_id=actor.tenant_id, name=name
        )
        audit.record(actor, "audience.saved", row.id, name=name, members=len(row.members))
    if changed:
        mark_changed(actor.tenant_id)
    return changed


@transaction.atomic
def delete(*, actor: Actor, name: str) -> None:
    """Delete an audience that the policy no longer names. In what runs have read, it is nobody."""
    actor.require(Role.ADMIN)
    locks.exclusive(actor.tenant_id)
    locks.exclusive(f"tools:{actor.tenant_id}")  # so that no label comes to name it meanwhile
    if name not in named_in(actor.tenant_id):
        raise NotFound("There is no such audience.")
    tools, others = uses(actor)[name]
    users = [*(f"the tool {each}" for each in tools), *(f"the audience {each}" for each in others)]
    if users:
        more = f" and {len(users) - 5} more" if len(users) > 5 else ""
        raise Conflict(
            f"{name} is still named by {', '.join(users[:5])}{more}.", code="audience_in_use"
        )
    row = NamedAudience.objects.get(tenant_id=actor.tenant_id, name=name)
    audit.record(actor, "audience.deleted", row.id, name=name)
    row.delete()
    mark_changed(actor.tenant_id)


class Uses(NamedTuple):
    """The tools whose labels name an audience, and the other audiences that name it."""

    tools: list[str]
    audiences: list[str]


def uses(actor: Actor) -> dict[str, Uses]:
    """Return where each of the tenant's audiences is named."""
    named = named_in(actor.tenant_id)
    found = {name: Uses([], []) for name in named}
    for tool, label in registry.current_labels(actor).items():
        for name in found.keys() & {*(label.audience or ()), *(label.publishes_to or ())}:
            found[name].tools.append(tool)
    for other, each in named.items():
        for name in found.keys() & each.members:
            found[name].audiences.append(other)
    return found


def mark_changed(tenant_id: str) -> None:
    """Make every process load the tenant's audiences again. Lock the tenant exclusively first."""
    Tenant.objects.filter(id=tenant_id).update(audiences_version=new_id("ver"))


@transaction.atomic
def set_unattended(*, actor: Actor, agent: Agent, on: bool) -> None:
    """Say whether nobody reads an agent's answers. Runs that started attended stay so."""
    actor.require(Role.ADMIN)
    agent.unattended = on
    if Agent.objects.filter(id=agent.id, unattended=not on).update(unattended=on):
        audit.record(actor, f"agent.{'unattended' if on else 'attended'}", agent.id)


def check(audiences: Mapping[str, Named], existing: Mapping[str, Named]) -> dict[str, Named]:
    """Return the audiences as they would be saved beside the existing ones, or raise an error."""
    if len({*existing, *audiences}) > limits.AUDIENCES:
        raise TooLarge(f"A tenant has at most {limits.AUDIENCES} audiences.")
    checked = {name: _well_formed(name, each) for name, each in audiences.items()}
    together = {**existing, **checked}
    owners = {each.address: name for name, each in existing.items() if name not in checked}
    for name, each in checked.items():
        if each.address and owners.setdefault(each.address, name) != name:
            raise AudienceError(name, "address", f"is the address of {owners[each.address]}.")
        try:
            require_known("members", each.members, together)
        except FieldError as error:
            raise AudienceError(name, "members", error.problem) from None
    _refuse_circles(together, owners, blamed=checked)
    return checked


def _well_formed(name: str, audience: Named) -> Named:
    if not NAME.fullmatch(name):
        rule = "must be up to 64 lower-case letters, digits, - and _, and start with a letter."
        raise AudienceError(name, "name", rule)
    if name in (PUBLIC, USER):
        raise AudienceError(name, "name", "is reserved: it has a meaning in every audience.")
    given, address = audience
    try:
        members = entries_of(list(given) if isinstance(given, tuple) else given)
    except ValueError as error:
        raise AudienceError(name, "members", f"must be {error}.") from None
    if not isinstance(address, str) or (address and not is_mailbox(address)):
        raise AudienceError(name, "address", "must be one address, such as people@example.com.")
    return Named(members, address.lower())


def _refuse_circles(
    named: Mapping[str, Named], owners: Mapping[str, str], blamed: Collection[str]
) -> None:
    """Refuse an audience that contains itself, by name or by a mailing list's address."""
    inside = {
        name: named.keys() & {owners.get(member, member) for member in each.members}
        for name, each in named.items()
    }
    try:
        TopologicalSorter(inside).prepare()
    except CycleError as error:
        circle = error.args[1][::-1]
        name = next((each for each in circle if each in blamed), circle[0])
        problem = f"an audience cannot contain itself: {' contains '.join(circle)}."
        raise AudienceError(name, "members", problem) from None
