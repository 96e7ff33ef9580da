"""A date and time that a person types."""

from datetime import UTC, datetime
from typing import Any

from django import forms


class Instant(forms.DateTimeField):
    """In UTC, and within the API's years: the databases take different offsets and years."""

    default_error_messages = {
        "invalid": "Enter a valid date, such as 2026-03-02 or 2026-03-02 09:15."
    }

    def to_python(self, value: Any) -> datetime | None:
        moment: datetime | None = super().to_python(value)
        if moment and not 1900 <= moment.year < 9000:
            raise forms.ValidationError("The year must be from 1900 to 8999.")
        return moment and moment.astimezone(UTC)
