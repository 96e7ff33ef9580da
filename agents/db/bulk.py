"""Work on many rows at once."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import F, Lookup, Model, QuerySet

T = TypeVar("T")


def chunks(items: Iterable[T], size: int = 2000) -> Iterator[list[T]]:
    """Yield lists to pass to `__in`, as SQLite takes at most 32,766 parameters in a statement."""
    rest = iter(items)
    while chunk := list(islice(rest, size)):
        yield chunk


class Among(Lookup[Any]):
    """`__in` for any number of ids, as one parameter: SQL for hundreds is slow to build."""

    prepare_rhs = False

    def __init__(self, ids: Iterable[int | str], column: str = "pk") -> None:
        super().__init__(F(column), json.dumps(list(ids)))

    def as_sqlite(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        column, _ = self.process_lhs(compiler, connection)
        return f"{column} IN (SELECT value FROM json_each(%s))", [self.rhs]  # noqa: S608 - a column

    def as_postgresql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        column, _ = self.process_lhs(compiler, connection)
        return f"{column} = ANY(%s)", [f"{{{self.rhs[1:-1]}}}"]


def insert_each(like: Model, column: str, values: QuerySet[Any, Any]) -> int:
    """Insert copies of the unsaved row `like`, with each of `values` in `column`.

    `values` selects one column, and never leaves the database. Rows that exist already are left
    alone and are not counted.
    """
    fixed = [f for f in like._meta.concrete_fields if not f.primary_key and f.column != column]
    names = [connection.ops.quote_name(name) for name in (*(str(f.column) for f in fixed), column)]
    constants = [f.get_db_prep_save(getattr(like, f.attname), connection) for f in fixed]
    try:
        query, parameters = values.query.sql_with_params()
    except EmptyResultSet:  # Django writes no SQL for a filter such as `__in=[]`
        return 0
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {like._meta.db_table} ({', '.join(names)}) "  # noqa: S608 - a model's own names
            f"SELECT {'%s, ' * len(fixed)} found.* FROM ({query}) found "
            "WHERE true ON CONFLICT DO NOTHING",
            [*constants, *parameters],
        )
        return int(cursor.rowcount)
