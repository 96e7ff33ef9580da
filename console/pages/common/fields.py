"""Form fields that several pages have."""

from collections.abc import Iterable

from django import forms
from django.http import HttpRequest

from agents import limits
from agents.errors import FieldError, TooLarge


def choice(
    choices: Iterable[tuple[str, str]], *, blank: str = "Any", label: str | None = None
) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, choices=[("", blank), *choices], required=False)


def text(example: str, *, most: int | None = 255, label: str | None = None) -> forms.CharField:
    widget = forms.TextInput({"placeholder": example})
    return forms.CharField(label=label, required=False, max_length=most, widget=widget)


def set_choices(form: forms.Form, **choices: Iterable[tuple[str, str]]) -> None:
    for name, offered in choices.items():
        form.fields[name].choices = offered  # type: ignore[attr-defined]  # it is a choice field


def sentence(error: FieldError) -> str:
    """Return what is wrong with a field, to stand beside its control."""
    problem = error.problem
    if problem.startswith(("must ", "is ", "has ", "needs ")):
        return f"This {problem}"
    return problem[0].upper() + problem[1:]


def posted_reason(request: HttpRequest, name: str) -> str:
    """Return a posted reason or evidence, for a page that has no Django form."""
    reason = request.POST.get(name, "").replace("\r\n", "\n").strip()
    if len(reason) > limits.REASON_CHARS:
        raise TooLarge(f"The {name} is at most {limits.REASON_CHARS:,} characters.")
    return reason
