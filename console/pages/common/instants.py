"""Form fields for a time. They are text fields, as a browser's date picker takes no paste."""

from datetime import datetime
from typing import Any

from django import forms
from django.utils import timezone

from agents import instants


class Instant(forms.Field):
    """The first instant of the day, minute or second that was typed."""

    def widget_attrs(self, widget: forms.Widget) -> dict[str, str]:
        return {"placeholder": "2026-03-02 09:15", "spellcheck": "false"}

    def to_python(self, value: Any) -> datetime | None:
        if not (text := str(value or "").strip()):
            return None
        try:
            return self.pick(instants.parse(text))
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None

    def pick(self, period: instants.Period) -> datetime:
        return period.first


class Until(Instant):
    """The end of a time window, which includes the whole day, minute or second typed."""

    def pick(self, period: instants.Period) -> datetime:
        return period.last


class PastUntil(Instant):
    """The end of a time window in the past. Today, or the present minute, means up to now."""

    def pick(self, period: instants.Period) -> datetime:
        return period.last_so_far(timezone.now())
