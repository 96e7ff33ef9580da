"""Edit forms that refuse to overwrite what someone else changed after the page was opened.

    form = Roles(request, lambda: {"roles": roles_of(id)})
    if form.is_valid():
        with ProblemShown(request), form.saving("members"):
            a_service(actor=request.actor, **form.cleaned_data)

The page carries the stored values that it showed, in the hidden field `{{ form.seen }}`.
A form that is just a button names them in its template: `{% seen Access=level %}`.
Give the `<form>` `autocomplete="off"`. Without it, Back loads the page with the present values in
the hidden field, and the browser then puts the old ones into the controls.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from django import forms
from django.core import signing
from django.db import transaction
from django.http import QueryDict
from django.utils.html import format_html

from agents.db import locks
from agents.errors import Conflict, Invalid
from console.pages.common import drafts
from console.pages.common.base import PageRequest
from console.pages.common.rows import RowsField

FIELD = "_seen"
TENANT = ""  # for `saving`: the lock on the whole tenant
_SALT = "pratique.seen"
_LISTED = 20  # items of a list that the table of changes shows whole
Values = dict[str, list[str]]  # by field, as a browser would send them


@dataclass(frozen=True)
class Change:
    """A row of parts/meanwhile.html."""

    label: str
    before: str
    now: str
    yours: str | None  # set if the sender gave the same field another value, which the form keeps


class Stale(Conflict):
    code = "stale"

    def __init__(self, changes: list[Change]) -> None:
        super().__init__("Nothing was saved: this has changed since you opened the page.")
        self.changes = changes


class Items(forms.Field):
    """A list that is typed as text. Two people's changes to it are merged item by item."""

    separator = ", "

    def split(self, text: str) -> list[str]:
        return re.findall(r"[^\s,;]+", text)

    def prepare_value(self, value: Any) -> Any:
        return self.separator.join(value) if isinstance(value, list | tuple) else value

    def to_python(self, value: Any) -> Any:
        return self.split(value or "")


_LISTS = (Items, RowsField, forms.MultipleChoiceField)


class EditForm(forms.Form):
    """A form that edits stored values. Each call of `stored` must read them from the database.

    A stored value with no matching field is only compared, under its name as a label, so a form
    that is just a button needs no subclass. On a page with several forms, `saved_by` is the name
    and value of this form's submit button.
    """

    names: Mapping[str, str] = {}  # what to call a stored value that is no longer a choice

    def __init__(
        self,
        request: PageRequest,
        stored: Callable[[], Mapping[str, Any]],
        *,
        saved_by: tuple[str, str] | None = None,
        **options: Any,
    ) -> None:
        self._request, self._stored, self._at_start = request, stored, stored()
        data = drafts.sent(request)
        if data is not None and saved_by and data.get(saved_by[0]) != saved_by[1]:
            data = None
        super().__init__(data, initial=dict(self._at_start), **options)

    def is_valid(self) -> bool:
        """Return whether to save. If not, set the page's problem and merge in others' changes."""
        if changes := self._merge_changes(self._at_start):
            self._request.problem = Stale(changes)
            return False
        if not (self.is_bound and self._request.method == "POST"):
            return False
        if self.errors:
            self._request.problem = Invalid("Nothing was saved. See the marked fields.")
        return not self.errors

    @contextmanager
    def saving(self, *lock_names: str) -> Iterator[None]:
        """Open a transaction. Raise `Stale` if the stored values are not those the page showed.

        Name the locks that the service takes, without the tenant's id.
        """
        tenant_id = self._request.tenant.id
        with transaction.atomic():
            for name in lock_names:
                locks.exclusive(tenant_id if name == TENANT else f"{name}:{tenant_id}")
            if changes := self._merge_changes(self._stored()):
                raise Stale(changes)
            yield

    def seen(self) -> str:
        """Return the hidden field that records the stored values which the page shows."""
        return _hidden(self._token())

    def _token(self) -> str:
        """Return the signed values. A form that is shown again keeps those it was sent with."""
        return self.data.get(FIELD) or _signed(self._values(self._at_start))

    def _merge_changes(self, stored: Mapping[str, Any]) -> list[Change]:
        """List others' changes to the stored values, and merge them into the form's data."""
        now = self._values(stored)
        try:
            seen: Values = signing.loads(self._token(), salt=_SALT)
        except signing.BadSignature:
            raise Conflict("This form is damaged. Open its page again.") from None
        data, changes = QueryDict(mutable=True), []
        data.update(self.data)
        for name in now | seen:
            before, after, yours = seen.get(name, []), now.get(name, []), None
            if before == after:
                continue
            if field := self.fields.get(name):
                typed = _texts(field, self[name].data)
                merged = _merge(field, before, typed, after)
                if isinstance(field, RowsField):
                    field.fill(data, name, [json.loads(row) for row in merged])
                else:
                    data.setlist(name, merged)
                whole = name in self.data and not isinstance(field, _LISTS)
                if whole and typed not in (before, after):
                    yours = self._words(name, typed)
            label = str(self[name].label) if field else name
            if isinstance(field, Items):
                before, after = _shortened(field, before, after), _shortened(field, after, before)
            changes.append(
                Change(label, self._words(name, before), self._words(name, after), yours)
            )
        if changes:
            data[FIELD] = _signed(now)
            self.data, self._errors = data, None
        return changes

    def _values(self, stored: Mapping[str, Any]) -> Values:
        values = {name: field.initial for name, field in self.fields.items()} | dict(stored)
        return {name: _texts(self.fields.get(name), value) for name, value in values.items()}

    def _words(self, name: str, texts: list[str]) -> str:
        field = self.fields.get(name)
        if isinstance(field, forms.BooleanField):
            return "Yes" if texts else "No"
        if isinstance(field, RowsField):
            return field.words([json.loads(row) for row in texts])
        choices = getattr(field, "choices", ())  # a label may have an explanation after a colon
        names = {str(value): str(words).partition(": ")[0] for value, words in choices}
        return ", ".join(names.get(text) or self.names.get(text, text) for text in texts)


def seen(**stored: Any) -> str:
    """Return the hidden field of stored values, for a form that is just a button."""
    return _hidden(_signed({name: _texts(None, value) for name, value in stored.items()}))


def _signed(values: Values) -> str:
    return signing.dumps(values, salt=_SALT, compress=True)


def _hidden(token: str) -> str:
    return format_html('<input type="hidden" name="{}" value="{}">', FIELD, token)


def _texts(field: forms.Field | None, value: Any) -> list[str]:
    if isinstance(field, forms.BooleanField):
        return ["on"] if value else []
    if isinstance(field, RowsField):
        return field.texts(value)
    value = field.prepare_value(value) if field else value
    if isinstance(value, list | tuple):
        return sorted(map(str, value))
    return [] if value in (None, "") else [str(value).replace("\r\n", "\n")]


def _merge(field: forms.Field, seen: list[str], typed: list[str], now: list[str]) -> list[str]:
    """Apply the sender's own changes to the present value. Each item of a list counts by itself."""
    if typed == seen:
        return now
    if isinstance(field, Items):
        lists = (field.split("".join(texts)) for texts in (seen, typed, now))
        return [field.separator.join(_merge_items(*lists))]
    return _merge_items(seen, typed, now) if isinstance(field, _LISTS) else typed


def _shortened(field: Items, texts: list[str], other: list[str]) -> list[str]:
    """Return a list for display: if it is long, only the items that the other list lacks."""
    items, shared = field.split("".join(texts)), {*field.split("".join(other))}
    if len(items) <= _LISTED:
        return texts
    own = [item for item in items if item not in shared]
    return [*own, f"{len(items) - len(own):,} unchanged"]


def _merge_items(seen: list[str], typed: list[str], now: list[str]) -> list[str]:
    removed, known = {*seen} - {*typed}, {*seen, *now}
    kept = [item for item in now if item not in removed]
    return kept + [item for item in typed if item not in known]
