"""The label forms, built from the table of label fields. `Label.parse` does the validation."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from django import forms

from agents import audiences
from agents.errors import FieldError
from agents.gate.fields import AudienceList, Section, require_known
from agents.gate.label import FIELDS, UNLABELLED, Label, LabelError
from console.pages.common.base import PageRequest
from console.pages.common.fields import sentence
from console.pages.common.stale import EditForm
from console.pages.tools.controls import control

# An audience takes two controls: which of three answers it is, and the list if it is one.
_ANSWERS = {
    name: f"{name}_answer" for name, each in FIELDS.items() if isinstance(each.reader, AudienceList)
}
_UNSTATED, _NOBODY, _LISTED = "", "nobody", "listed"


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
        self.fields.update({name: control(name, FIELDS[name]) for name in names})
        # The main question shows both answers at once, with the safe one first.
        risk = self.fields["sink_risk"]
        risk.widget = forms.RadioSelect(choices=risk.widget.choices[::-1])

    def parse(self, fields: dict[str, Any]) -> None:
        try:
            self.result = Label.parse(fields)
        except LabelError as error:
            if (name := error.field.partition(".")[0]) in self.fields:
                self.add_error(name, sentence(error))
            else:
                self.add_error(None, error.detail)


class LabelForm(EditForm, _BaseLabelForm):
    version = forms.IntegerField(widget=forms.HiddenInput)

    def __init__(self, request: PageRequest, stored: Callable[[], Mapping[str, Any]]) -> None:
        super().__init__(request, stored)
        self.add_label_fields(FIELDS)
        for name in ("per", "when_outside", "approver"):
            self.fields[name].required = False
        for name, answer in _ANSWERS.items():
            listed = self.fields[name]
            self.fields[answer] = forms.ChoiceField(
                label=listed.label,
                help_text=listed.help_text,
                choices=[(_UNSTATED, "Not stated"), (_NOBODY, "Nobody"), (_LISTED, "These people")],
                widget=forms.RadioSelect,
                required=False,
            )
            listed.label = f"{listed.label}: the list"
            listed.help_text = "Addresses, *@domain, user:NAME, names of audiences, public or user."

    @staticmethod
    def values_of(label: Label) -> dict[str, Any]:
        """Return a label as the form's initial values."""
        answers = {
            answer: _UNSTATED if getattr(label, name) is None else _NOBODY
            for name, answer in _ANSWERS.items()
        }
        return vars(label) | answers | {a: _LISTED for n, a in _ANSWERS.items() if vars(label)[n]}

    def sections(self) -> list[tuple[str, list[forms.BoundField]]]:
        shown: dict[str, list[forms.BoundField]] = {section: [] for section in Section}
        for name, entry in FIELDS.items():
            shown[entry.section] += [self[each] for each in (_ANSWERS.get(name), name) if each]
        return list(shown.items())

    def clean_approver(self) -> str:
        return str(self.cleaned_data["approver"] or UNLABELLED.approver)

    def clean_per(self) -> str:
        return str(self.cleaned_data["per"] or UNLABELLED.per)

    def clean_when_outside(self) -> str:
        return str(self.cleaned_data["when_outside"] or UNLABELLED.when_outside)

    def clean(self) -> None:
        for name, answer in _ANSWERS.items():
            self._clean_audience(name, self.cleaned_data.get(answer))
        if not self.errors:
            self.parse({name: each for name, each in self.cleaned_data.items() if name in FIELDS})

    def _clean_audience(self, name: str, answer: str | None) -> None:
        """Leave in `cleaned_data` what a file would say: nothing, an empty list, or the list."""
        entries = self.cleaned_data.pop(name, [])
        if answer != _LISTED:  # the list is hidden, so a mistake in it could not be seen
            self.errors.pop(name, None)
        if answer == _NOBODY:
            self.cleaned_data[name] = []
        elif name in self.errors:
            return
        elif answer == _LISTED and not entries:
            self.add_error(name, "List them, or choose another answer.")
        elif answer == _LISTED:
            try:
                listed = getattr(Label.parse({name: entries}), name)
                require_known(name, listed, audiences.named_in(self._request.tenant.id))
                self.cleaned_data[name] = entries
            except FieldError as error:
                self.add_error(name, sentence(error))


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
