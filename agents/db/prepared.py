"""Statements that PostgreSQL parses and plans once for each connection.

Planning a join by key takes several times as long as running it. One query plan may then serve
every value until the table is next analysed, so send only what one index answers for any value.
"""

from collections.abc import Sequence
from typing import Any

import psycopg
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.utils import CursorWrapper
from psycopg.pq import Format

# For each connection. A list of another length, or a NULL, makes another statement.
_MAX_PREPARED = 500


def fetch(sql: str, parameters: Sequence[Any], *, binary: bool = False) -> list[tuple[Any, ...]]:
    """Return the rows. With `binary`, PostgreSQL sends bytes as they are, not as hexadecimal."""
    with _cursor(binary=binary) as cursor:
        cursor.execute(sql, parameters)
        return list(cursor.fetchall())


def execute(sql: str, parameters: Sequence[Any]) -> None:
    with _cursor() as cursor:
        cursor.execute(sql, parameters)


def _cursor(*, binary: bool = False) -> CursorWrapper:
    """Return a cursor that prepares statements. Django's cannot: they bind in the client."""
    wrapper = connections[DEFAULT_DB_ALIAS].cursor()
    if wrapper.db.vendor == "postgresql":
        raw = wrapper.db.connection
        raw.prepare_threshold, raw.prepared_max = 0, _MAX_PREPARED
        wrapper.cursor = psycopg.Cursor(raw)
        wrapper.cursor.format = Format.BINARY if binary else Format.TEXT
    return wrapper
