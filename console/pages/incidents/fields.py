"""Form fields that several incident pages have."""

from typing import Any

from django import forms

from agents import limits


class Explanation(forms.CharField):
    """A person's reason or evidence. It stays on the case, so it should quote no poison."""

    def __init__(self, example: str, *, required: bool = True) -> None:
        widget = forms.Textarea({"rows": 2, "placeholder": example})
        super().__init__(max_length=limits.REASON_CHARS, required=required, widget=widget)

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")


class Grounds(forms.Form):
    reason = Explanation("What you decided, and why")
    evidence = Explanation("What shows it, such as a ticket or the vendor's statement")


def address(example: str, *, required: bool, label: str) -> forms.CharField:
    widget = forms.TextInput({"placeholder": example, "spellcheck": "false"})
    return forms.CharField(
        label=label, required=required, max_length=limits.URI_CHARS, widget=widget
    )
