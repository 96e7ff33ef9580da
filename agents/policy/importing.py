"""Importing a policy file: all of it or none, and only what differs."""

from collections.abc import Collection
from dataclasses import dataclass

from django.db import transaction

from agents import access, audiences, audit
from agents.actors import Actor
from agents.calls import groups
from agents.db import locks
from agents.errors import Conflict
from agents.identity.keys import agent_named
from agents.models import Role, StandingPlan
from agents.plans import standing
from agents.policy import changes, checks, stored
from agents.policy.changes import Change
from agents.policy.exporting import version_of
from agents.policy.file import NOUNS, PolicyFile
from agents.policy.value import AgentSettings, Policy
from agents.runs.observing import set_observe_mode
from agents.runs.writers import set_writers
from agents.tools import registry


@dataclass(frozen=True)
class Preview:
    before: Policy
    after: Policy
    changes: list[Change]
    warnings: list[str]

    def changed(self, section: str) -> list[str]:
        return [change.name for change in self.changes if change.section == section]


def preview(*, actor: Actor, file: PolicyFile, if_version: str = "") -> Preview:
    """Return what an import would do, or raise what it would raise. Nothing is saved.

    `if_version` is the version of the policy that the admin started from, if they say.
    """
    actor.require(Role.ADMIN)
    before = stored.current(actor.tenant_id)
    if if_version and if_version != version_of(before):
        raise Conflict(
            "The policy has changed since that version. Export it again, and repeat your edits.",
            code="stale",
        )
    tools = list(registry.tools_of(actor.tenant_id).values_list("name", flat=True))
    named = list(groups.groups(actor).values_list("name", flat=True))
    warnings = checks.check(file, checks.Surroundings(before, tools, named))
    registry.require_room(actor.tenant_id, file.policy.tools)
    after = before.updated_by(file.policy)
    return Preview(before, after, changes.between(before, after), warnings)


@transaction.atomic
def import_policy(*, actor: Actor, file: PolicyFile, if_version: str = "") -> Preview:
    """Make the file's policy the tenant's, and return what that changed."""
    actor.require(Role.ADMIN)
    locks.exclusive(actor.tenant_id)  # so that no call is judged by half of the new policy
    for part in ("tools", "plans"):
        locks.exclusive(f"{part}:{actor.tenant_id}")
    found = preview(actor=actor, file=file, if_version=if_version)
    after = found.after
    if names := found.changed("audiences"):
        audiences.save(actor=actor, audiences={name: after.audiences[name] for name in names})
    labels = {name: after.tools[name] for name in found.changed("tools")}
    registry.import_labels(actor=actor, labels=labels)
    for name in found.changed("agents"):
        _set_agent(actor, name, after.agents[name])
    _replace_plans(actor, found.changed("plans"), after)
    if found.changes:
        counts = {section: len(found.changed(section)) for section in NOUNS}
        audit.record(actor, "policy.imported", actor.tenant_id, **counts)
    return found


def _set_agent(actor: Actor, name: str, settings: AgentSettings) -> None:
    agent = agent_named(actor, name)
    set_writers(actor=actor, agent=agent, writers=settings.writers)
    set_observe_mode(actor=actor, agent=agent, on=settings.observe_mode)
    audiences.set_unattended(actor=actor, agent=agent, on=settings.unattended)


def _replace_plans(actor: Actor, names: Collection[str], after: Policy) -> None:
    """Retire the plans of these names, even expired ones, and create those that `after` has."""
    for old in access.in_tenant(StandingPlan, actor).filter(name__in=names, retired_at=None):
        standing.retire(actor=actor, plan=old)
    for name in names:
        if plan := (after.plans or {}).get(name):
            standing.create(actor=actor, name=name, **vars(plan))
