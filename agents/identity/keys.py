"""API keys. Only a digest is stored: with 256 random bits, a slow hash would add nothing."""

import secrets
from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents import audit, limits
from agents.actors import Actor
from agents.db.compiled import compiled
from agents.errors import Conflict, Invalid
from agents.identity import members
from agents.identity import scopes as key_scopes
from agents.identity.tenants import checked_name
from agents.models import Agent, App, AuditEvent, EndUser, Key, Member, Role
from agents.runs.writers import Writers, set_writers
from agents.text import digest, storable

_LAST_USED_PRECISION = timedelta(minutes=10)  # spares the hot path a write per request


@transaction.atomic
def create_key(
    *,
    actor: Actor,
    role: str,
    name: str,
    expires_at: datetime | None = None,
    scopes: Sequence[str] = (),
    rate_limit: int | None = None,
    writers: str = "",
    user: str | None = None,
) -> tuple[Key, str]:
    """Make a key for the agent, app or member `name`, created if new. The secret is shown once.

    `writers` says who writes to an agent. For a new agent, the default is only its own user.
    `user` names the only user for whom an app's key speaks.
    An admin cannot make a key for a colleague who has a login: it would let them vote as two.
    """
    actor.require(Role.ADMIN)
    if role not in Role.values:
        raise Invalid(f"A key's role is one of {', '.join(Role.values)}.")
    name = checked_name(name)
    if user is not None and role != Role.APP:
        raise Invalid("Only an app's key can be bound to a user.")
    if role == Role.AGENT:
        return _issue(
            actor, agent_named(actor, name, writers), role, expires_at, scopes, rate_limit
        )
    if writers:
        raise Invalid("Only an agent's key says who writes to it.")
    if role == Role.APP:
        app, _ = App.objects.get_or_create(tenant_id=actor.tenant_id, name=name)
        bound = None if user is None else _user_named(actor, user)
        return _issue(actor, app, role, expires_at, scopes, rate_limit, bound)
    members.lock(actor.tenant_id)
    if known := members.find_member(actor.tenant_id, name):
        _refuse_impersonation(actor, known)
        if known.person_id and role not in known.roles:  # it would let a removed person back in
            raise Conflict(
                f"{known.name} has a login without the {role} role, and a key does not give it. "
                "Use People in the console, or: pratique person set-roles"
            )
    member = members.member_with_roles(actor=actor, name=name, roles=[role])
    return _issue(actor, member, role, expires_at, scopes, rate_limit)


@transaction.atomic
def create_own_key(
    *, actor: Actor, role: str, expires_at: datetime | None = None, scopes: Sequence[str] = ()
) -> tuple[Key, str]:
    """Make the actor a key for a role that they hold."""
    actor.require(role)
    return _issue(actor, Member.objects.get(id=actor.id), role, expires_at, scopes, None)


@transaction.atomic
def rotate_key(*, actor: Actor, key: Key, grace: timedelta) -> tuple[Key, str]:
    """Issue a successor with the same lifetime and limits. The old key works for `grace` more."""
    _require_control(actor, key)
    if key.member:
        _refuse_impersonation(actor, key.member)
        members.lock(actor.tenant_id)  # before the key's row, in the order that a removal takes
    key.refresh_from_db(from_queryset=Key.objects.select_for_update())
    if not key.live:
        raise Conflict("This key is revoked or has expired. Create a new one.")
    # A rotated key expires with its grace period, so a second successor would have a short life.
    if AuditEvent.objects.filter(subject=key.id, action="key.rotated").exists():
        raise Conflict("This key was rotated already. Rotate its successor, or create a new key.")
    now = timezone.now()
    expires_at = now + (key.expires_at - key.created_at) if key.expires_at else None
    key.expires_at = min(now + grace, key.expires_at or now + grace)
    key.save(update_fields=["expires_at"])
    audit.record(actor, "key.rotated", key.id, expires_at=key.expires_at.isoformat())
    return _issue(actor, key.holder, key.role, expires_at, key.scopes, key.rate_limit, key.user)


@transaction.atomic
def revoke_key(*, actor: Actor, key: Key) -> None:
    _require_control(actor, key)
    if Key.objects.filter(id=key.id, revoked_at=None).update(revoked_at=timezone.now()):
        audit.record(actor, "key.revoked", key.id)


def live_key(secret: str) -> Key | None:
    key = next(iter(_with_digest(digest(storable(secret)))), None)
    if not (key and key.live):
        return None
    now = timezone.now()
    if not key.last_used_at or now - key.last_used_at > _LAST_USED_PRECISION:
        Key.objects.filter(id=key.id).update(last_used_at=now)
    return key


def actor_of(key: Key) -> Actor:
    holder = key.holder
    if isinstance(holder, Agent):
        return Actor.of_agent(holder)
    if isinstance(holder, App):
        return Actor.of_app(holder, user_id=key.user_id or "")
    return Actor.of_member(holder, only=key.role)


@compiled
def _with_digest(digest: str) -> QuerySet[Key]:
    return Key.objects.select_related("tenant", "agent", "member", "app").filter(digest=digest)


def agent_named(actor: Actor, name: str, writers: str = "") -> Agent:
    """Find or create an agent. A further key can tighten who writes to it, but not loosen it."""
    if writers and writers not in Writers.values:
        raise Invalid(f"Who writes to an agent is {' or '.join(Writers.values)}.")
    agent, created = Agent.objects.get_or_create(
        tenant_id=actor.tenant_id, name=name, defaults={"writers": writers or Writers.USER}
    )
    if created:
        audit.record(actor, "agent.created", agent.id, name=name, writers=agent.writers)
    elif writers == Writers.OUTSIDERS:
        set_writers(actor=actor, agent=agent, writers=writers)
    elif writers and writers != agent.writers:
        raise Conflict(
            f"Outsiders write to {name}, and a new key cannot change that. "
            "An admin can, in the console under Runs, Agents."
        )
    return agent


def _user_named(actor: Actor, name: str) -> EndUser:
    if not name.strip() or len(name) > limits.USER_CHARS or name != storable(name):
        raise Invalid(f"A user's name is 1 to {limits.USER_CHARS} characters.")
    return EndUser.objects.get_or_create(tenant_id=actor.tenant_id, name=name)[0]


def _require_control(actor: Actor, key: Key) -> None:
    if key.member_id != actor.id:
        actor.require(Role.ADMIN)


def _refuse_impersonation(actor: Actor, member: Member) -> None:
    if member.person_id and actor.kind == "person" and actor.id != member.id:
        raise Conflict(f"{member.name} has a login, and makes their own keys.")


def _issue(
    actor: Actor,
    holder: Agent | Member | App,
    role: str,
    expires_at: datetime | None,
    scopes: Sequence[str],
    rate_limit: int | None,
    user: EndUser | None = None,
) -> tuple[Key, str]:
    if rate_limit is not None and not 1 <= rate_limit <= limits.MAX_REQUESTS_PER_MINUTE:
        raise Invalid(f"A rate limit is 1 to {limits.MAX_REQUESTS_PER_MINUTE:,} requests a minute.")
    if isinstance(holder, Member):  # they may have lost the role since this request began
        members.lock(actor.tenant_id)
        Actor.of_member(Member.objects.get(id=holder.id)).require(role)
    secret = f"pq_{secrets.token_hex(32)}"
    key = Key.objects.create(
        tenant_id=actor.tenant_id,
        role=role,
        agent=holder if isinstance(holder, Agent) else None,
        member=holder if isinstance(holder, Member) else None,
        app=holder if isinstance(holder, App) else None,
        user=user,
        digest=digest(secret),
        hint=secret[:9],
        expires_at=expires_at,
        scopes=key_scopes.checked(scopes, role),
        rate_limit=rate_limit,
    )
    limited = {"scopes": key.scopes, "rate_limit": key.rate_limit, "user": key.user_id}
    terms = {name: value for name, value in limited.items() if value}
    audit.record(actor, "key.created", key.id, role=role, holder=holder.id, **terms)
    return key, secret
