"""The form control for each kind of field in the table of label fields."""

from collections.abc import Callable
from dataclasses import MISSING, fields
from typing import Any

from django import forms

from agents import limits
from agents.errors import FieldError
from agents.gate.fields import (
    Amount,
    AudienceList,
    Choice,
    ConditionTable,
    Flag,
    Number,
    Part,
    Rows,
    Text,
    TextList,
    parts_of,
    read_table,
)
from console.pages.common.fields import sentence
from console.pages.common.rows import RowForm, RowsField
from console.pages.common.stale import Items
from console.pages.tools import typed
from console.pages.tools.condition_rows import ConditionsField
from console.pages.tools.entries import Entries

# By field: the list in tools/_suggestions.html that its control offers.
_SUGGESTED = {"sibling": "tools", "preview": "tools", "tool": "tools", "group": "groups"}
_NOUNS = {"rules": "rule", "budgets": "budget", "requires": "prerequisite"}


class ValueField(forms.CharField):
    """A JSON value, as `typed` spells it."""

    def prepare_value(self, value: Any) -> Any:
        return value if value is None or isinstance(value, str) else typed.show(value)

    def to_python(self, value: Any) -> Any:
        try:
            return typed.read_value(value or "")
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


def control(name: str, part: Part) -> forms.Field:
    wording: dict[str, Any] = {"label": part.title, "help_text": part.help}
    offered = "arguments" if part.argument else _SUGGESTED.get(name)
    box = forms.TextInput({"list": f"known-{offered}"} if offered else None)
    match part.reader:
        case Flag():
            return forms.BooleanField(required=False, **wording)
        case Choice(options=options):
            return forms.ChoiceField(choices=list(options.items()), **wording)
        case Number():
            return forms.IntegerField(**wording)
        case Amount():
            return ValueField(widget=forms.TextInput({"inputmode": "decimal"}), **wording)
        case Text():
            return forms.CharField(required=False, widget=box, **wording)
        case TextList():
            return Items(required=False, widget=box, **wording)
        case AudienceList():
            audiences = forms.TextInput({"list": "known-audiences"})
            return Entries(required=False, widget=audiences, **wording)
        case ConditionTable():
            return ConditionsField(_checker(name, part), of_arguments=bool(offered), **wording)
        case Rows(kind=kind):
            return RowsField(_row_form(kind), _NOUNS[name], most=limits.ROWS_PER_LIMIT, **wording)
    raise TypeError(f"No form control for {part.reader}")


def _checker(name: str, part: Part) -> Callable[[Any], object]:
    return lambda value: read_table({name: part}, {name: value})


def _row_form(kind: type) -> type[RowForm]:
    """Return the form for one rule, budget or prerequisite."""
    parts = parts_of(kind)

    class LimitForm(RowForm):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs)
            for each in fields(kind):
                self.fields[each.name] = field = control(each.name, parts[each.name])
                field.required = each.default is each.default_factory is MISSING
                if isinstance(field, forms.ChoiceField) and field.required:
                    field.choices = [("", "Choose…"), *parts[each.name].reader.options.items()]
                elif isinstance(field, forms.ChoiceField):
                    field.initial, field.required = each.default, True

        def clean(self) -> None:
            for name, value in list(self.cleaned_data.items()):
                self._check(_checker(name, parts[name]), value)
            if not self.errors:
                self._check(Rows(kind).read, [self.cleaned_data])

        def _check(self, read: Callable[[Any], object], value: Any) -> None:
            try:
                read(value)
            except FieldError as error:
                name = next((each for each in error.field.split(".") if each in parts), None)
                self.add_error(name, sentence(error))

    return LimitForm
