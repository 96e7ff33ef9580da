"""Conditions as rows of controls: an argument, a test and a value."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from django import forms

from agents import limits
from agents.errors import FieldError, Problem
from agents.gate.conditions import Conditions
from agents.gate.fields import NAME, NAME_RULE
from agents.gate.sentences import FLAGS, NEGATED, PHRASES, negated_test
from console.pages.common.fields import sentence
from console.pages.common.rows import RowForm, RowsField
from console.pages.tools import typed

_NOT = "not "  # before a test in the menu
_MENU = {
    **PHRASES,
    "any": "is open, or optional",
    **{_NOT + test: words for test, words in NEGATED.items()},
    "not": "fails these tests (JSON)",
}
_OTHER_TEST = r"\b(inside|max|below)\b"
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
    test = forms.ChoiceField(choices=list(_MENU.items()), initial="equals")
    value = forms.CharField(required=False, widget=forms.TextInput({"autocapitalize": "off"}))

    def clean_value(self) -> Any:
        test = self.cleaned_data.get("test", "").removeprefix(_NOT)
        text = self.cleaned_data["value"]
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
        super().__init__(row_form, "condition", most=limits.EDIT_FIELDS, **options)
        self.check = check

    def rows_of(self, stored: Conditions) -> Iterator[Mapping[str, Any]]:
        for argument, condition in stored.items():
            operands = dict(condition)
            if negated := negated_test(condition):
                operands[_NOT + negated] = operands.pop("not")[negated]
            for choice in sorted(operands, key=list(_MENU).index):
                test = choice.removeprefix(_NOT)
                read = _READERS.get(test, typed.read_value)
                text = "" if test in FLAGS else typed.show(operands[choice], read)
                yield {"argument": argument, "test": choice, "value": text}

    def value_of(self, rows: list[forms.Form]) -> Conditions:
        by_argument: dict[str, dict[str, forms.Form]] = {}
        for row in rows:
            tests = by_argument.setdefault(row.cleaned_data["argument"], {})
            key = row.cleaned_data["test"].partition(" ")[0]
            if tests.setdefault(key, row) is not row:
                which = "a negated test" if key == "not" else "that test"
                row.add_error("test", f"This argument has {which} already.")
        return {name: self._condition(name, tests) for name, tests in by_argument.items()}

    def _condition(self, argument: str, rows: dict[str, forms.Form]) -> dict[str, Any]:
        """Join an argument's tests. Mark the first row with which they stop making sense."""
        condition = {}
        for key in sorted(rows, key=list(_MENU).index):
            row = rows[key]
            test, operand = row.cleaned_data["test"].removeprefix(_NOT), row.cleaned_data["value"]
            condition[key] = operand if test == key else {test: operand}
            try:
                self.check({argument: condition})
            except Problem as error:
                row.add_error("test" if test in FLAGS else "value", _explained(error))
                break
        return condition


def _explained(error: Problem) -> str:
    """Return what is wrong. Where two tests conflict, name them as the menu does."""
    path, _, problem = error.detail.partition(": ")
    test = path.rpartition(".")[2]
    if problem.startswith(("leaves ", "needs ")):
        problem = re.sub(_OTHER_TEST, lambda found: f"“{_MENU[found[0]]}”", problem)
        return f"“{_MENU[test]}” {problem}"
    return sentence(FieldError(path, problem)) if problem else error.detail
