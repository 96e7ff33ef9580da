"""The attributes that a preference may set: the defaults, overridden by an admin's entries."""

from collections.abc import Sequence

from django.db import transaction

from agents import audit, limits
from agents.actors import Actor
from agents.errors import Invalid
from agents.models import Role
from memory.models import Attribute
from memory.rules.attributes import DEFAULTS, NAME, NAME_RULE, Listing, default_listing


def listing(tenant_id: str, name: str) -> Listing:
    own = next(iter(Attribute.objects.filter(tenant_id=tenant_id, name=name)), None)
    return Listing(own.risk, tuple(own.values)) if own else default_listing(name)


def listings(tenant_id: str) -> dict[str, Listing]:
    own = Attribute.objects.filter(tenant_id=tenant_id)
    listed = DEFAULTS | {each.name: Listing(each.risk, tuple(each.values)) for each in own}
    return dict(sorted(listed.items()))


def checked_name(name: str) -> str:
    if not NAME.fullmatch(name := name.strip().lower()):
        raise Invalid(f"An attribute's name is {NAME_RULE}.")
    return name


@transaction.atomic
def set_attribute(*, actor: Actor, name: str, risk: str, values: Sequence[str] = ()) -> None:
    actor.require(Role.ADMIN)
    name, values = checked_name(name), list(dict.fromkeys(filter(None, map(str.strip, values))))
    if risk not in Attribute.Risk.values:
        raise Invalid(f"An attribute's risk is one of {', '.join(Attribute.Risk.values)}.")
    if risk == Attribute.Risk.LOW and not values:
        raise Invalid("A low-risk attribute needs a closed set of values.")
    if len(values) > limits.ATTRIBUTE_VALUES or not all(
        value.isprintable() and len(value) <= limits.NAME_CHARS for value in values
    ):
        raise Invalid(
            f"An attribute has up to {limits.ATTRIBUTE_VALUES} values, "
            f"each of up to {limits.NAME_CHARS} printable characters."
        )
    Attribute.objects.update_or_create(
        {"risk": risk, "values": values}, tenant_id=actor.tenant_id, name=name
    )
    audit.record(actor, "attribute.set", actor.tenant_id, name=name, risk=risk)


@transaction.atomic
def unlist_attribute(*, actor: Actor, name: str) -> None:
    """Return an attribute to its default listing. For most names, the user must then confirm."""
    actor.require(Role.ADMIN)
    if Attribute.objects.filter(tenant_id=actor.tenant_id, name=name).delete()[0]:
        audit.record(actor, "attribute.unlisted", actor.tenant_id, name=name)
