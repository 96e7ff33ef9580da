"""The label forms, built from the table of label fields. `Label.parse` does the validation."""

import json
from collections.abc import Iterable
from typing import Any

from django import forms

from agents.gate.conditions import LABEL_KINDS
from agents.gate.fields import Choice, ConditionTable, Entry, Flag, Number, Section, Text, TextList
from agents.gate.label import FIELDS, UNLABELLED, Label, LabelError
from console.pages.common.stale import EditForm, Items
from console.pages.tools.conditions import ConditionsField

_IN_FORM = [n for n, e in FIELDS.items() if e.section not in (Section.AUDIENCE, Section.LIMITS)]


def _form_field(entry: Entry) -> forms.Field:
    wording: dict[str, Any] = {"label": entry.title, "help_text": entry.help}
    match entry.reader:
        case Flag():
            return forms.BooleanField(required=False, **wording)
        case Choice(options=options):
            return forms.ChoiceField(choices=list(options.items()), **wording)
        case Number():
            return forms.IntegerField(**wording)
        case Text():
            return forms.CharField(required=False, **wording)
        case TextList():
            return Items(required=False, **wording)
        case ConditionTable():
            return ConditionsField(LABEL_KINDS, **wording)
    raise TypeError(f"No form control for {entry.reader}")


def _yes_or_no(label: str) -> forms.TypedChoiceField:
    return forms.TypedChoiceField(
        label=label,
        choices=[("yes", "Yes"), ("no", "No")],
        coerce=lambda answer: answer == "yes",
        widget=forms.RadioSelect,
        required=False,
    )


class _BaseLabelForm(forms.Form):
    seen_definition = forms.CharField(label="Definition", widget=forms.HiddenInput, required=False)

    result: Label | None = None

    def add_label_fields(self, names: Iterable[str]) -> None:
        self.fields.update({name: _form_field(FIELDS[name]) for name in names})
        # The main question shows both answers at once, with the safe one first.
        risk = self.fields["sink_risk"]
        risk.widget = forms.RadioSelect(choices=risk.widget.choices[::-1])

    def parse(self, fields: dict[str, Any]) -> None:
        try:
            self.result = Label.parse(fields)
        except LabelError as error:
            if error.field in self.fields:
                self.add_error(error.field, f"This {error.problem}")
            else:
                self.add_error(None, error.detail)


class LabelForm(EditForm, _BaseLabelForm):
    version = forms.IntegerField(widget=forms.HiddenInput)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.add_label_fields(_IN_FORM)
        self.fields["per"].required = False

    def clean_per(self) -> str:
        return str(self.cleaned_data["per"] or UNLABELLED.per)

    def sections(self) -> list[tuple[str, list[forms.BoundField]]]:
        return [
            (section, [self[name] for name in _IN_FORM if FIELDS[name].section is section])
            for section in Section
        ]

    def clean(self) -> None:
        if not self.errors:
            stored = {name: self.initial[name] for name in FIELDS}
            kept = Label(**stored).as_fields()  # the fields that have no control
            self.parse(kept | {name: self.cleaned_data[name] for name in _IN_FORM})


class QuickLabelForm(_BaseLabelForm):
    """Labels a tool from three questions. None has a default, and no answers means no label."""

    source = _yes_or_no("Can an outsider write any of its output?")
    private = _yes_or_no("Would it matter if its output leaked?")
    # The suggested label as the page showed it: the harness may have sent another since.
    suggestion = forms.CharField(required=False)

    QUESTIONS = ("sink_risk", "source", "private")
    DETAILS = ("url_arguments", "sibling", "search")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.add_label_fields(("sink_risk", *self.DETAILS))
        self.fields["sink_risk"].required = False

    def clean(self) -> None:
        if self.errors:
            return
        data = self.cleaned_data
        unanswered = [name for name in self.QUESTIONS if data[name] == ""]
        if len(unanswered) == len(self.QUESTIONS):
            if data["suggestion"]:
                self._take_suggestion(data["suggestion"])
        elif data["suggestion"]:
            self.add_error(None, "Untick the suggestion to use your own answers.")
        elif unanswered:
            for name in unanswered:
                self.add_error(name, "Answer this too.")
        else:
            self.parse({name: data[name] for name in (*self.QUESTIONS, *self.DETAILS)})

    def _take_suggestion(self, text: str) -> None:
        try:
            fields = json.loads(text)
        except (ValueError, RecursionError):
            fields = None
        if isinstance(fields, dict):
            self.parse(fields)
        else:
            self.add_error(None, "The suggestion is damaged. Open this page again.")
