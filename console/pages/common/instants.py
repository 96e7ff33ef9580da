"""The form field for a time. It is a text field, as a browser's date picker takes no paste."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

from django import forms

from agents import instants


class Instant(forms.Field):
    def __init__(self, read: Callable[[str], datetime] = instants.start, **options: Any) -> None:
        super().__init__(**options)
        self.read = read

    def widget_attrs(self, widget: forms.Widget) -> dict[str, str]:
        return {"placeholder": "2026-03-02 09:15", "spellcheck": "false"}

    def to_python(self, value: Any) -> datetime | None:
        if not (text := str(value or "").strip()):
            return None
        try:
            return self.read(text)
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


Until = partial(Instant, instants.end)
PastUntil = partial(Instant, instants.end_so_far)
