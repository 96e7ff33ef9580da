"""Forms that make a label. `Label.parse` has the rules; these only carry its errors to a field."""

import json
import tomllib
from typing import Any

from django import forms

from agents.gate.label import Label, LabelError
from console.pages.common.stale import EditForm, Items
from console.pages.tools.wording import toml_lines

WORST_CASE = "What is the worst an attacker could do with these arguments?"
RISKS = [
    ("high", "High risk: leak data, or do what is hard to undo"),
    ("low", "Low risk: nothing I would want to review first"),
]


class Names(Items):
    """A list, typed with commas or spaces between."""

    def __init__(self, label: str, help_text: str) -> None:
        super().__init__(label=label, help_text=help_text, required=False)


class Conditions(Items):
    """Written as in a label file, which alone tells the number 1 from the text "1"."""

    widget = forms.Textarea({"rows": 2, "class": "mono", "spellcheck": "false"})
    separator = "\n"

    def split(self, text: str) -> list[str]:
        return [line.strip() for line in text.splitlines()]

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(toml_lines(value)) if isinstance(value, dict) else value

    def to_python(self, value: Any) -> dict[str, Any]:
        try:
            return tomllib.loads(value or "")
        except ValueError as error:
            raise forms.ValidationError(f"This is not valid TOML: {error}.") from None
        except RecursionError:
            raise forms.ValidationError("This is nested too deeply.") from None


def _flag(label: str, help_text: str) -> forms.BooleanField:
    return forms.BooleanField(label=label, help_text=help_text, required=False)


def _seconds(label: str, help_text: str) -> forms.IntegerField:
    return forms.IntegerField(label=f"{label}, in seconds", help_text=help_text)


def _yes_or_no(label: str) -> forms.TypedChoiceField:
    return forms.TypedChoiceField(
        label=label,
        choices=[("yes", "Yes"), ("no", "No")],
        coerce=lambda answer: answer == "yes",
        widget=forms.RadioSelect,
        required=False,
    )


class _Labelling(forms.Form):
    seen_definition = forms.CharField(label="Definition", widget=forms.HiddenInput, required=False)
    sink_risk = forms.ChoiceField(label=WORST_CASE, choices=RISKS, widget=forms.RadioSelect)
    sibling = forms.CharField(
        help_text="If high-risk: its low-risk stand-in, such as draft for send.", required=False
    )
    url_arguments = Names("URL arguments", "If it fetches: the arguments that name the URL.")
    search = _flag("It is a search", "The URLs of its results may be fetched.")

    result: Label | None = None

    def parse(self, fields: dict[str, Any]) -> None:
        try:
            self.result = Label.parse(fields)
        except LabelError as error:
            if error.field in self.fields:
                self.add_error(error.field, f"This {error.problem}")
            else:
                self.add_error(None, error.detail)


class LabelForm(EditForm, _Labelling):
    version = forms.IntegerField(widget=forms.HiddenInput)
    source = _flag("Outsiders can write its output", "Calling it taints the run.")
    private = _flag("Its output must not leak", "Calling it turns on the URL rule for the run.")
    low_risk_when = Conditions(
        label="Low-risk when",
        help_text='One condition a line, and all must hold: path = { inside = "/scratch" } or '
        'method = { one_of = ["GET"] }.',
        required=False,
    )
    when_tainted = forms.ChoiceField(
        label="A tainted run's risky call",
        choices=[("review", "Waits for review"), ("block", "Is blocked")],
    )
    always_review = _flag("Review every call", "Even from a clean run.")
    open_arguments = Names(
        "Arguments a plan may leave open", "An attacker can choose these, so never a destination."
    )
    fetch_allowlist = Names("Hosts it may always fetch", "Such as example.com, *.example.org.")
    reads = Names("Stores it reads", "The run inherits the context of all who wrote there.")
    writes = Names("Stores it writes", "Such as drafts, scratch.")
    per = forms.ChoiceField(
        label="Whose stores they are",
        choices=[("tenant", "Shared by all users"), ("user", "Each user has their own")],
        required=False,
    )
    store_key = forms.CharField(
        label="Argument that picks one item",
        help_text="Such as draft_id or path. Leave it empty if a call can touch any item.",
        required=False,
    )
    approvals = forms.IntegerField(label="Approvals needed", help_text="From different reviewers.")
    secret_arguments = Names("Secret arguments", "Masked, so that reviewers cannot check them.")
    deadline_seconds = _seconds("Time to review", "A day is 86400.")
    approval_seconds = _seconds("Time to use an approval", "After that it expires.")
    timeout_seconds = _seconds("Time for a result", "After that the outcome is unknown.")
    executor = forms.ChoiceField(
        label="Who runs it",
        choices=[
            ("harness", "The agent's harness"),
            ("smtp", "Pratique, by SMTP"),
            ("webhook", "Pratique, by webhook"),
        ],
    )
    connector = forms.CharField(help_text="Its name, if Pratique runs the tool.", required=False)

    SECTIONS = {
        "Risk": ("sink_risk", "when_tainted", "sibling", "low_risk_when", "open_arguments"),
        "Output": ("source", "private", "search"),
        "URLs": ("url_arguments", "fetch_allowlist"),
        "Stores": ("reads", "writes", "per", "store_key"),
        "Review": (
            *("always_review", "approvals", "secret_arguments"),
            *("deadline_seconds", "approval_seconds"),
        ),
        "Execution": ("executor", "connector", "timeout_seconds"),
    }

    def sections(self) -> list[tuple[str, list[forms.BoundField]]]:
        return [(title, [self[name] for name in names]) for title, names in self.SECTIONS.items()]

    def clean_per(self) -> str:
        return str(self.cleaned_data["per"] or "tenant")

    def clean(self) -> None:
        if not self.errors:
            names = (name for names in self.SECTIONS.values() for name in names)
            self.parse({name: self.cleaned_data[name] for name in names})


class QuickLabelForm(_Labelling):
    """The three questions. Nothing is answered beforehand, and an unanswered tool is skipped."""

    source = _yes_or_no("Can an outsider write any of its output?")
    private = _yes_or_no("Would it matter if its output leaked?")
    # It holds the suggestion as it was shown: the harness may have sent another since.
    suggestion = forms.CharField(required=False)

    QUESTIONS = ("sink_risk", "source", "private")
    DETAILS = ("url_arguments", "sibling", "search")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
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
