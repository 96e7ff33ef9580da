"""People whose roles an identity provider decides."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count

from django.db import transaction

from agents.actors import Actor
from agents.identity import members
from agents.limits import NAME_CHARS
from agents.models import Person, Tenant

MANAGED_PREFIX = "sso:"  # no local username can hold a colon


def is_managed(person: Person) -> bool:
    return person.username.startswith(MANAGED_PREFIX)


def create_person(*, name: str) -> Person:
    """Create a login with no password. It never joins an existing login of the same name."""
    taken = Person.objects.filter
    usernames = (MANAGED_PREFIX + each for each in _variants(name))
    person = Person(username=next(each for each in usernames if not taken(username=each).exists()))
    person.set_unusable_password()
    person.save()
    return person


@transaction.atomic
def sync_roles(*, person: Person, grants: Mapping[str, set[str]]) -> None:
    """Give `person` exactly these roles, by tenant."""
    Person.objects.select_for_update().get(id=person.id)  # two sign-ins at once take turns
    held = {each.tenant.slug: each for each in person.memberships.select_related("tenant")}
    # In a fixed order, because each tenant's members are locked until the end.
    for tenant in Tenant.objects.filter(slug__in={*held, *grants}).order_by("id"):
        actor = replace(Actor.operator(tenant.id), kind="system", name="single sign-on")
        roles, member = grants.get(tenant.slug, set()), held.get(tenant.slug)
        if member is None:
            members.lock(tenant.id)
            names = _variants(person.username.removeprefix(MANAGED_PREFIX))
            name = next(each for each in names if not members.namesakes(tenant.id, each))
            members.add_member(actor=actor, name=name, roles=roles, person=person)
        elif roles != set(member.roles):
            members.set_roles(actor=actor, member=member, roles=roles)


def _variants(name: str) -> Iterator[str]:
    name = "".join(filter(str.isprintable, name))[: NAME_CHARS - 16].strip() or "person"
    yield name
    yield from (f"{name} ({number})" for number in count(2))
