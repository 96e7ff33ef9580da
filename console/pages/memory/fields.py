"""Form fields that several of these pages have."""

from collections.abc import Iterable

from django import forms
from django.db.models import QuerySet

from agents import access
from agents.actors import Actor
from memory.models import Namespace


def choice(choices: Iterable[tuple[str, str]], *, blank: str = "Any") -> forms.ChoiceField:
    return forms.ChoiceField(choices=[("", blank), *choices], required=False)


def text(example: str, *, most: int = 255) -> forms.CharField:
    widget = forms.TextInput({"placeholder": example})
    return forms.CharField(required=False, max_length=most, widget=widget)


def shared_namespaces(actor: Actor) -> QuerySet[Namespace]:
    return access.in_tenant(Namespace, actor).filter(user=None).order_by("name")


def shared_choice(actor: Actor, *, blank: str = "Any") -> forms.ChoiceField:
    field = choice(shared_namespaces(actor).values_list("name", "name"), blank=blank)
    field.label = "Shared namespace"
    return field
