"""A form field that is a list of rows, each with several controls. Rows can hold rows.

The field's name is sent once for each row, with the row's id: `rules=0&rules-0-then=deny`. The page
ends each list with a spare row, which forms.js copies to add one. A row left blank is ignored, so
without scripts the spare row adds one, and clearing a row removes it.
"""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from django import forms
from django.http import QueryDict

Row = dict[str, Any]  # by control, as typed: a text, or a list of rows

_ID = re.compile(r"[0-9]{1,16}")


class RowForm(forms.Form):
    use_required_attribute = False  # or a spare row would keep the browser from sending the form


class _RowsWidget(forms.Widget):
    def __init__(self, row: forms.Form) -> None:
        super().__init__()
        self.controls = row.fields

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[Row]:
        ids = dict.fromkeys(filter(_ID.fullmatch, data.getlist(name)))
        rows = [self._row(data, f"{name}-{id}") for id in ids]
        return [row for row in rows if not self._is_blank(row)]

    def _row(self, data: Any, prefix: str) -> Row:
        typed = {
            name: control.widget.value_from_datadict(data, {}, f"{prefix}-{name}") or ""
            for name, control in self.controls.items()
        }
        return {k: each.strip() if isinstance(each, str) else each for k, each in typed.items()}

    def _is_blank(self, row: Row) -> bool:
        return all(row[name] in ("", each.initial) for name, each in self.controls.items())


class _BoundRows(forms.BoundField):
    """What parts/rows.html shows."""

    field: "RowsField"

    def rows(self) -> list[forms.Form]:
        return self.field.checked(self.value(), self.html_name)

    def spare(self) -> forms.Form:
        return self.field.row_form(prefix=f"{self.html_name}-{len(self.value())}")


class RowsField(forms.Field):
    """Its value is a list with each row's cleaned data. Two people's changes merge row by row."""

    bound_field_class = _BoundRows

    def __init__(self, row_form: type[RowForm], noun: str, *, most: int, **options: Any) -> None:
        self.row_form, self.noun, self.most = row_form, noun, most
        self.controls = row_form().fields
        super().__init__(required=False, widget=_RowsWidget(row_form()), **options)

    def rows_of(self, stored: Any) -> Iterable[Mapping[str, Any]]:
        """Return a stored value as rows, each with the value of each control."""
        return map(vars, stored)

    def value_of(self, rows: list[forms.Form]) -> Any:
        """Return the field's value from valid rows. It may add an error to any of them."""
        return [row.cleaned_data for row in rows]

    def prepare_value(self, value: Any) -> list[Row]:
        if isinstance(value, list):  # it was typed
            return value
        return [
            {name: each.prepare_value(row[name]) or "" for name, each in self.controls.items()}
            for row in (self.rows_of(value) if value else ())
        ]

    def clean(self, value: list[Row]) -> Any:
        if len(value) > self.most:
            raise forms.ValidationError(f"There can be at most {self.most} of these.")
        rows = self.checked(value, "row")
        if any(row.errors for row in rows):
            raise forms.ValidationError("", code="in_a_row")  # the row shows it
        return self.value_of(rows)

    def checked(self, typed: list[Row], name: str) -> list[forms.Form]:
        """Return a form for each row, with its errors."""
        data = QueryDict(mutable=True)
        self.fill(data, name, typed)
        rows: list[forms.Form] = [
            self.row_form(data, prefix=f"{name}-{id}") for id in range(len(typed))
        ]
        if all(row.is_valid() for row in rows):
            self.value_of(rows)
        return rows

    def fill(self, data: QueryDict, name: str, typed: list[Row]) -> None:
        """Put rows into a form's data, as a browser would send them."""
        data.setlist(name, [str(id) for id in range(len(typed))])
        for id, row in enumerate(typed):
            for key, control in self.controls.items():
                if isinstance(control, RowsField):
                    control.fill(data, f"{name}-{id}-{key}", row[key] or [])
                else:
                    data[f"{name}-{id}-{key}"] = row[key]

    def texts(self, value: Any) -> list[str]:
        """Return one text for each row, by which rows are compared."""
        return [json.dumps(row) for row in self.prepare_value(value)]

    def words(self, typed: list[Row]) -> str:
        """Return rows as a line of text, for the table of what someone else has changed."""
        return "; ".join(" ".join(self._words(row)) for row in typed)

    def _words(self, row: Row) -> Iterable[str]:
        for name, control in self.controls.items():
            if isinstance(control, RowsField):
                yield control.words(row[name] or [])
            elif row[name]:
                yield str(dict(getattr(control, "choices", ())).get(row[name], row[name]))
