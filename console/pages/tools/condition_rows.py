"""Conditions as rows of controls: an argument, a test and a value."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from django import forms

from agents.errors import FieldError, Problem
from agents.gate.conditions import Conditions
from agents.gate.fields import NAME, NAME_RULE
from agents.gate.sentences import FLAGS, PHRASES
from console.pages.common.fields import sentence
from console.pages.common.rows import RowForm, RowsField
from console.pages.tools import typed

MOST = 500  # tests in one table of conditions; a form can carry no more
_READERS = {
    **dict.fromkeys(("one_of", "subset_of", "links_to"), typed.read_list),
    **dict.fromkeys(("inside", "except"), typed.read_folders),
    "runs": typed.read_commands,
}


class _ArgumentTest(RowForm):
    argument = forms.RegexField(
        f"^{NAME.pattern}$",
        widget=forms.TextInput({"list": "known-arguments", "autocapitalize": "off"}),
        error_messages={"invalid": f"A name is {NAME_RULE}", "required": "Name it."},
    )
    test = forms.ChoiceField(choices=list(PHRASES.items()), initial="equals")
    value = forms.CharField(required=False, widget=forms.TextInput({"autocapitalize": "off"}))

    def clean_value(self) -> Any:
        test, text = self.cleaned_data.get("test", ""), self.cleaned_data["value"]
        if test in FLAGS:
            return True
        if not text:
            raise forms.ValidationError('Give a value. Empty text is "".')
        try:
            return _READERS.get(test, typed.read_value)(text)
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


class _OutputTest(_ArgumentTest):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["argument"].label = "Field"
        del self.fields["argument"].widget.attrs["list"]


class ConditionsField(RowsField):
    """Its value is a table of conditions. `check` raises a `Problem` for one that it refuses."""

    def __init__(
        self, check: Callable[[Conditions], object], *, of_arguments: bool = True, **options: Any
    ) -> None:
        row_form = _ArgumentTest if of_arguments else _OutputTest
        super().__init__(row_form, "condition", most=MOST, **options)
        self.check = check

    def rows_of(self, stored: Conditions) -> Iterator[Mapping[str, Any]]:
        for argument, condition in stored.items():
            for test in sorted(condition, key=list(PHRASES).index):
                read = _READERS.get(test, typed.read_value)
                text = "" if test in FLAGS else typed.show(condition[test], read)
                yield {"argument": argument, "test": test, "value": text}

    def value_of(self, rows: list[forms.Form]) -> Conditions:
        by_argument: dict[str, dict[str, forms.Form]] = {}
        for row in rows:
            tests = by_argument.setdefault(row.cleaned_data["argument"], {})
            if tests.setdefault(row.cleaned_data["test"], row) is not row:
                row.add_error("test", "This argument has that test already.")
        return {name: self._condition(name, tests) for name, tests in by_argument.items()}

    def _condition(self, argument: str, rows: dict[str, forms.Form]) -> dict[str, Any]:
        """Join an argument's tests. Mark the first row with which they stop making sense."""
        condition = {}
        for test in sorted(rows, key=list(PHRASES).index):
            condition[test] = rows[test].cleaned_data["value"]
            try:
                self.check({argument: condition})
            except Problem as error:
                why = sentence(error) if isinstance(error, FieldError) else error.detail
                rows[test].add_error("test" if test in FLAGS else "value", why)
                break
        return condition
