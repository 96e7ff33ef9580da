"""Form fields for the entries of an audience."""

import json
import re
from typing import Any

from django import forms

from agents.gate.recipients import entries_of
from agents.limits import USER_CHARS
from console.pages.common.stale import Items

_ERRORS = 5  # entries that a message quotes
_USER = "user:"
_ODD_USER = re.compile(r"user:.*[^\w.-].*")
_QUOTED_USER = re.compile(rf'("user:(?:[^"\\\x00-\x1f]|\\["\\]){{1,{USER_CHARS}}}")')
# A quoted name, or a comment such as (Sales), says nothing of who is meant.
_ASIDE = re.compile(r'"[^"@\n]{0,200}"|"[^"\n]{0,200}"(?= *<)|\([^()@\n]{0,200}\)')
_BEFORE_BRACKET = re.compile(r"(^|,)[^,<>@]*<")
_PERSONS_NAME = re.compile(r"[^@.:<>]+\.?")


class Entries(Items):
    """A user's name can hold a space or a comma, so such an entry is in quotes."""

    def split(self, text: str) -> list[str]:
        parts = _QUOTED_USER.split(text)  # every second part is a match
        found = ([part] if n % 2 else self.split_unquoted(part) for n, part in enumerate(parts))
        return list(dict.fromkeys(entry for each in found for entry in each))

    def split_unquoted(self, text: str) -> list[str]:
        return super().split(text)

    def prepare_value(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            value = [json.dumps(e, ensure_ascii=False) if _ODD_USER.match(e) else e for e in value]
        return super().prepare_value(value)

    def to_python(self, value: Any) -> list[str]:
        typed = self.split(value or "")
        return [json.loads(each) if _QUOTED_USER.fullmatch(each) else each for each in typed]

    def validate(self, value: list[str]) -> None:
        if wrong := [entry for entry in value if not _is_entry(entry)]:
            more = f" and {len(wrong) - _ERRORS:,} more" * (len(wrong) > _ERRORS)
            raise forms.ValidationError(
                "Not an address, *@domain or the name of an audience: "
                f"{', '.join(f'{each!r:.80}' for each in wrong[:_ERRORS])}{more}."
            )


class PastedEntries(Entries):
    """Entries as people have them: on lines, between commas or semicolons, and with names."""

    separator = "\n"

    def split_unquoted(self, text: str) -> list[str]:
        lines = re.split(r"[;\r\n]", _ASIDE.sub(" ", text))
        return [
            entry if entry.startswith(_USER) else entry.lower().removeprefix("mailto:")
            for line in lines
            for entry in _entries_in(line)
        ]


def _entries_in(line: str) -> list[str]:
    """Return a line's words but for people's names. Anything else stays, to be reported if wrong.

    Beside an address, a word with a capital is a name: "Staff, Ana <ana@a.test>" is one person.
    """
    found = re.findall(r"[^\s,<>]+", _BEFORE_BRACKET.sub(" ", line))
    words = [each[1:-1] if each[0] == each[-1] in "\"'" else each for each in found]
    if "@" not in line:
        return words
    return [word for word in words if word.islower() or not _PERSONS_NAME.fullmatch(word)]


def _is_entry(text: str) -> bool:
    try:
        return bool(entries_of([text]))
    except ValueError:
        return False
