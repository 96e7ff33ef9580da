"""Who makes a request. Every service function takes an `Actor` and checks its role."""

from dataclasses import dataclass
from typing import ClassVar, Literal, Self

from agents.errors import Forbidden
from agents.limits import NAME_CHARS
from agents.models import STAFF_ROLES, Agent, App, Member, Role

USER = "user"  # the role of an end user. No key carries it: an app or a link speaks for them


@dataclass(frozen=True)
class Actor:
    # Where a view leaves its actor in `request.META`, for the web server to know whose it was.
    IN_REQUEST: ClassVar = "pratique.actor"

    tenant_id: str
    kind: Literal["agent", "app", "user", "person", "operator", "system"]
    id: str
    name: str
    roles: frozenset[str]
    user_id: str = ""  # the one user whose runs it is confined to, if any

    @classmethod
    def of_agent(cls, agent: Agent) -> Self:
        return cls(agent.tenant_id, "agent", agent.id, agent.name, frozenset([Role.AGENT]))

    @classmethod
    def of_app(cls, app: App, *, user_id: str = "") -> Self:
        return cls(app.tenant_id, "app", app.id, app.name, frozenset([Role.APP]), user_id)

    @classmethod
    def of_user(cls, tenant_id: str, id: str, *, through: str) -> Self:
        """Return an end user as an actor. Their name stays out of it, and so out of audit rows."""
        name = f"the user, through {through}"[:NAME_CHARS]
        return cls(tenant_id, "user", id, name, frozenset([USER]), id)

    @classmethod
    def of_member(cls, member: Member, *, only: str = "") -> Self:
        """Return the member as an actor. `only` keeps just the role that a personal key carries."""
        roles = frozenset(role for role in member.roles if only in ("", role))
        return cls(member.tenant_id, "person", member.id, member.name, roles)

    @classmethod
    def operator(cls, tenant_id: str) -> Self:
        """Return whoever has a shell on the server. They cannot review, as a vote needs a name."""
        roles = frozenset([Role.ADMIN, Role.SECURITY])
        return cls(tenant_id, "operator", "", "command line", roles)

    @classmethod
    def system(cls, tenant_id: str) -> Self:
        return cls(tenant_id, "system", "", "pratique", frozenset())

    @property
    def is_staff(self) -> bool:
        return self.has(*STAFF_ROLES)

    @property
    def is_user(self) -> bool:
        return self.kind == "user"

    @property
    def member_id(self) -> str | None:
        return self.id if self.kind == "person" else None

    def has(self, *roles: str) -> bool:
        return not self.roles.isdisjoint(roles)

    def require(self, *roles: str) -> None:
        if not self.has(*roles):
            raise Forbidden(f"This needs the {' or '.join(roles)} role.")
