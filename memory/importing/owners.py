"""Whose each row of a file is, so that one user never gets the memories of another unasked."""

import unicodedata

from agents import limits
from agents.errors import Invalid
from agents.text import UNSTORABLE
from memory.importing.rows import Field, Row, is_blank
from memory.rules.attributes import plain

_NAME_IN_OBJECT = ("user_id", "username", "id", "name", "email")  # as in {"user": {"id": "ben"}}


def owner_of(row: Row) -> str:
    """Return the name of a row's user, or "" if it names none."""
    names = {
        heading: name
        for heading, value in row.fields.items()
        if heading.field is Field.USER and (name := _name(row.line, value))
    }
    if not names:
        return ""
    best = min(names)
    if (other := names.get(best._replace(nested=True), names[best])) != names[best]:
        raise Invalid(
            f"Line {row.line} names the user {names[best]!r:.60}, but its metadata {other!r:.60}. "
            "Remove the one that is wrong."
        )
    return names[best]


def _name(line: int, value: object) -> str:
    if isinstance(value, dict) and value:
        value = next((value[key] for key in _NAME_IN_OBJECT if value.get(key)), value)
    elif isinstance(value, list):  # a row of several users is no one user's
        value = ", ".join(map(str, value))
    name = "" if value == {} else _composed(value)
    if len(name) > limits.USER_CHARS or UNSTORABLE.search(name):
        raise Invalid(
            f"Line {line}: a user's name is text of up to {limits.USER_CHARS} characters."
        )
    return "" if is_blank(name) else name


def _composed(name: object) -> str:
    return unicodedata.normalize("NFC", str(name).strip())


def of_one_user(rows: list[Row], user: str, only_user: str) -> list[Row]:
    """Return the rows that `user` gets. `only_user` is their name in the file, if it is given."""
    owners = [owner_of(row) for row in rows]
    named = [owner for owner in dict.fromkeys(owners) if owner]
    wanted = _composed(only_user or user)
    if not only_user and (not user or named in ([], [wanted])):
        return rows
    if wanted not in named:
        lines = (f"{each!r:.60} (line {rows[owners.index(each)].line})" for each in named[:3])
        others = f"{', '.join(lines) or 'no user'}{' and more' * (len(named) > 3)}"
        raise Invalid(
            f"The file has no memory of the user {wanted!r:.60}. It names {others}. "
            "Say which one user of the file to import.",
            code="which_user",
        )
    alike = [each for each in named if plain(each).strip(".") == plain(wanted).strip(".")]
    if not only_user and (other := next((each for each in alike if each != wanted), None)):
        raise Invalid(
            f"Line {rows[owners.index(other)].line} names the user {other!r:.60}, who may or may "
            f"not be {wanted!r:.60}. Spell them alike, or say which user of the file to import.",
            code="which_user",
        )
    return [row for row, owner in zip(rows, owners, strict=True) if owner == wanted]
