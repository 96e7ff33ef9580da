"""The ORM's SQL, built once, for the statements that run before every tool call.

Django spends several times longer building such a statement than the database does running it.
"""

# ruff: noqa: S608 - only a model's own names are formatted into SQL

import re
from collections.abc import Callable, Collection, Sequence
from functools import cache, wraps
from types import NoneType
from typing import Any, ParamSpec, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import BooleanField, CharField, Field, ForeignKey, Model, QuerySet, TextField
from django.db.models.query import (
    FlatValuesListIterable,
    ModelIterable,
    get_related_populators,
)

from agents.db import prepared
from agents.db.bulk import chunks

P = ParamSpec("P")
T = TypeVar("T")

_LONGEST = 256  # for a longer list, building the SQL is no longer the main cost
_PLAIN_FIELDS = (BooleanField, CharField, ForeignKey)
_PLAIN_VALUES = (str, bool, NoneType)
_FIRST_STAND_IN = 2_000_000_000


def compiled(build: Callable[P, QuerySet[Any, T]]) -> Callable[P, list[T]]:
    """Decorate a function that returns a queryset of models, or a `values_list`.

    The function is called with placeholders, so it may only pass its arguments to filters. They go
    by position, and are strings, integers, or collections of strings for `__in`.
    """
    builder: Callable[..., QuerySet[Any, T]] = build

    @cache
    def statement(shape: tuple[type | int, ...]) -> "_Select":
        return _Select(builder, shape)

    @wraps(build)
    def run(*arguments: P.args, **named: P.kwargs) -> list[T]:
        if named:
            raise TypeError(f"{build.__name__} takes its arguments by position.")
        shape: list[type | int] = []
        values: list[Any] = []
        for argument in arguments:
            if isinstance(argument, str) or not isinstance(argument, Collection):
                shape.append(int if isinstance(argument, int) else str)
                values.append(argument)
            elif 0 < len(items := list(argument)) <= _LONGEST:
                size = 1 << (len(items) - 1).bit_length()  # padded, to need few statements
                shape.append(size)
                values += items + items[:1] * (size - len(items))
            else:
                return list(builder(*arguments))
        return statement(tuple(shape)).run(values)

    return run


class _Select:
    def __init__(self, build: Callable[..., QuerySet[Any, Any]], shape: Sequence[type | int]):
        places: dict[object, int] = {}

        def stand_in(kind: type) -> object:
            value = _FIRST_STAND_IN + len(places) if kind is int else f"\x01{len(places)}"
            places[value] = len(places)
            return value

        rows = build(
            *(
                [stand_in(str) for _ in range(each)] if isinstance(each, int) else stand_in(each)
                for each in shape
            )
        )
        compiler: Any = rows.query.get_compiler(DEFAULT_DB_ALIAS)
        sql, parameters = compiler.as_sql()
        if not places.keys() <= set(parameters):
            raise TypeError(f"{build.__name__} must pass each argument on to a filter, unchanged.")
        self.sql = _with_constants(sql, parameters, places)
        self.places = [places[value] for value in parameters if value in places]
        columns = [column for column, *_ in compiler.select]
        self.converters = compiler.get_converters(columns)
        self.compiler, self.kind = compiler, rows._iterable_class
        if self.kind is ModelIterable:
            self.model, own = rows.model, compiler.klass_info["select_fields"]
            self.own = slice(own[0], own[-1] + 1)
            self.names = [column.target.attname for column in columns[self.own]]
            self.annotations = compiler.annotation_col_map
            self.related = get_related_populators(  # type: ignore[call-arg]  # the stubs are of Django 6
                compiler.klass_info, compiler.select, DEFAULT_DB_ALIAS
            )

    def run(self, values: Sequence[Any]) -> list[Any]:
        fetched = prepared.fetch(self.sql, [values[at] for at in self.places])
        rows = self.compiler.apply_converters(fetched, self.converters)
        if self.kind is ModelIterable:
            return [self._instance(row) for row in rows]
        return [row[0] if self.kind is FlatValuesListIterable else tuple(row) for row in rows]

    def _instance(self, row: Sequence[Any]) -> Model:
        instance = self.model.from_db(DEFAULT_DB_ALIAS, self.names, row[self.own])
        for name, column in self.annotations.items():
            setattr(instance, name, row[column])
        for populator in self.related:
            populator.populate(row, instance)
        return instance  # type: ignore[no-any-return]  # the stubs lose the model's type


def _with_constants(sql: str, parameters: Sequence[Any], stand_ins: Collection[object]) -> str:
    """Inline the query's constants, or a prepared statement could not use a partial index."""
    quote = connections[DEFAULT_DB_ALIAS].schema_editor().quote_value
    spelled = ("%s" if each in stand_ins else quote(each).replace("%", "%%") for each in parameters)
    return re.sub("%[%s]", lambda mark: next(spelled) if mark[0] == "%s" else "%%", sql)


def insert(*rows: Model) -> None:
    """Insert rows of one model, as `bulk_create` does."""
    if not 0 < len(rows) <= 16:
        if rows:
            type(rows[0])._default_manager.bulk_create(rows)
        return
    numbered = rows[0].pk is None
    sql, fields = _insert(type(rows[0]), len(rows), numbered)
    values = _values(rows, fields)
    if numbered:
        for row, (number,) in zip(rows, sorted(prepared.fetch(sql, values)), strict=True):
            row.pk = number
    else:
        prepared.execute(sql, values)
    for row in rows:
        row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS


def upsert(rows: Sequence[Model], *names: str, returning: str) -> dict[Any, Any]:
    """Insert rows of one model in order. Where a key exists, save only the named fields.

    Either way the row is locked. Returns the raw value of one column, by primary key.
    """
    found: list[Any] = []
    for some in chunks(rows, 16):
        sql, fields = _upsert(type(some[0]), len(some), names, returning)
        found += prepared.fetch(sql, _values(some, fields))
    return dict(found)


def update(row: Model, *names: str) -> None:
    """Save the named fields, as `save(update_fields=names)` does."""
    sql, fields = _update(type(row), names)
    prepared.execute(sql, [*_values([row], fields), row.pk])


def _values(rows: Sequence[Model], fields: Sequence["Field[Any, Any]"]) -> list[Any]:
    """Return the rows' parameters. Most are plain, and skip the field's chain of conversions."""
    connection, values = connections[DEFAULT_DB_ALIAS], []
    for row in rows:
        for field in fields:
            value = getattr(row, field.attname)
            if type(value) in _PLAIN_VALUES and isinstance(field, _PLAIN_FIELDS):
                values.append(value)
            elif isinstance(field, TextField):
                values.append(field.get_prep_value(value))
            else:
                values.append(field.get_db_prep_save(value, connection))
    return values


@cache
def _insert(model: type[Model], count: int, numbered: bool) -> tuple[str, list["Field[Any, Any]"]]:
    fields = [f for f in model._meta.concrete_fields if not (numbered and f.primary_key)]
    columns = ", ".join(f'"{field.column}"' for field in fields)
    values = ", ".join([f"({', '.join(['%s'] * len(fields))})"] * count)
    returning = f' RETURNING "{model._meta.pk.column}"' if numbered else ""
    return f"INSERT INTO {model._meta.db_table} ({columns}) VALUES {values}{returning}", fields


@cache
def _update(model: type[Model], names: tuple[str, ...]) -> tuple[str, list["Field[Any, Any]"]]:
    fields = [field for field in model._meta.concrete_fields if field.name in names]
    changes = ", ".join(f'"{field.column}" = %s' for field in fields)
    return (
        f'UPDATE {model._meta.db_table} SET {changes} WHERE "{model._meta.pk.column}" = %s',
        fields,
    )


@cache
def _upsert(
    model: type[Model], count: int, names: tuple[str, ...], returning: str
) -> tuple[str, list["Field[Any, Any]"]]:
    sql, fields = _insert(model, count, False)
    changes = ", ".join(f'"{f.column}" = excluded."{f.column}"' for f in fields if f.name in names)
    key = model._meta.pk.column
    sql += f' ON CONFLICT ("{key}") DO UPDATE SET {changes} RETURNING "{key}", "{returning}"'
    return sql, fields
