"""A tenant's shared namespaces, as rows and as a form field."""

from django import forms
from django.db.models import QuerySet

from agents import access
from agents.actors import Actor
from console.pages.common import fields
from memory.models import Namespace


def shared_namespaces(actor: Actor) -> QuerySet[Namespace]:
    return access.in_tenant(Namespace, actor).filter(user=None).order_by("name")


def shared_choice(actor: Actor, blank: str, label: str = "Shared namespace") -> forms.ChoiceField:
    names = shared_namespaces(actor).values_list("name", "name")
    return fields.choice(names, blank=blank, label=label)
