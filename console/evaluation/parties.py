"""A tenant of its own for one evaluation, and made-up parties who call the API in it."""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.test import RequestFactory
from django.urls import resolve
from django.utils import timezone

from agents.actors import Actor
from agents.errors import Invalid
from agents.identity import keys
from agents.identity.tenants import create_tenant
from agents.models import Role

Answer = dict[str, Any]


@dataclass(frozen=True)
class Parties:
    tenant: str
    operator: Actor
    secrets: dict[str, str]  # by role

    def post(self, role: str, path: str, body: Answer | None = None) -> Answer:
        """Call the API in-process. A 409 is returned; any other error is a mistake in the case."""
        request = RequestFactory().post(
            f"/api/v1{path}",
            json.dumps(body or {}, default=str),
            "application/json",
            headers={"Authorization": f"Bearer {self.secrets[role]}"},
        )
        view, _, path_arguments = resolve(request.path)
        response = view(request, **path_arguments)
        answer: Answer = getattr(response, "data", None) or json.loads(response.content)
        if response.status_code >= 400 and response.status_code != 409:
            raise Invalid(answer["detail"])
        return answer


def new_name() -> str:
    return f"evaluation-{timezone.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


@contextmanager
def isolated() -> Iterator[Parties]:
    """Create a tenant and its keys. Afterwards the keys are revoked, and the tenant stays."""
    tenant = create_tenant(slug=new_name())
    actor, until = Actor.operator(tenant.id), timezone.now() + timedelta(hours=6)
    issued = {
        role.value: keys.create_key(actor=actor, role=role, name=f"fake-{role}", expires_at=until)
        for role in (Role.AGENT, Role.REVIEWER, Role.SECURITY)
    }
    try:
        yield Parties(tenant.slug, actor, {role: secret for role, (_, secret) in issued.items()})
    finally:
        for key, _ in issued.values():
            keys.revoke_key(actor=actor, key=key)
