"""Statements that PostgreSQL parses and plans once for each connection.

Planning a join by key takes several times as long as running it. One query plan may then serve
every value until the table is next analysed, so send only what one index answers for any value.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from typing import Any

import psycopg
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.utils import CursorWrapper
from psycopg.pq import Format

# For each connection. A list of another length, or a NULL, makes another statement.
_MAX_PREPARED = 500


def fetch(sql: str, parameters: Sequence[Any], *, binary: bool = False) -> list[tuple[Any, ...]]:
    """Return the rows. With `binary`, PostgreSQL sends bytes as they are, not as hexadecimal."""
    with _executed(sql, parameters, binary=binary) as cursor:
        return list(cursor.fetchall())


def execute(sql: str, parameters: Sequence[Any]) -> None:
    _executed(sql, parameters).close()


def _executed(sql: str, parameters: Sequence[Any], *, binary: bool = False) -> CursorWrapper:
    database = connections[DEFAULT_DB_ALIAS]
    if database.vendor == "postgresql":
        cursor, sql = _preparing_cursor(database, binary=binary), _numbered(sql)
    else:
        cursor = database.cursor()
    cursor.execute(sql, parameters)
    return cursor


def _preparing_cursor(database: BaseDatabaseWrapper, *, binary: bool) -> CursorWrapper:
    """Return a cursor that prepares statements. Django's cannot: they bind in the client."""
    database.close_if_health_check_failed()
    database.ensure_connection()
    raw = database.connection
    raw.prepare_threshold, raw.prepared_max = 0, _MAX_PREPARED
    with database.wrap_database_errors:
        cursor: Any = psycopg.RawCursor(raw)
    cursor.format = Format.BINARY if binary else Format.TEXT
    return (database.make_debug_cursor if database.queries_logged else database.make_cursor)(cursor)


@lru_cache(_MAX_PREPARED)
def _numbered(sql: str) -> str:
    """Write `%s` as `$1`, `$2` and so on. psycopg would do it anew for each long statement."""
    numbers = count(1)
    return re.sub("%[%s]", lambda mark: f"${next(numbers)}" if mark[0] == "%s" else "%", sql)
