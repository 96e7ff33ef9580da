"""Any table's rows, in one form whichever database holds them.

Columns are read and written raw, beneath the models, so JSON keeps its spelling and what is
encrypted at rest stays so.
"""

import struct
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any
from uuid import UUID

from django.apps.registry import Apps
from django.db import connection
from django.db.models import Field, ForeignKey, Model

Row = Sequence[Any]
Convert = Callable[[Any], Any]

# A session that was ended since the backup must not come back, nor the forms sent in it.
# The timeline is the database's own.
LEFT_OUT = ("django_session", "agents_sealedform", "agents_timeline")
_BLOCK_BYTES = 2**20


def _moment(value: datetime) -> str:
    return (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)).isoformat()


def _base64(value: bytes) -> str:
    return b64encode(value).decode()


def _packed(vector: bytes | list[float]) -> str:
    return _base64(struct.pack(f"<{len(vector)}f", *vector) if isinstance(vector, list) else vector)


def _vector(text: str) -> bytes | list[float]:
    packed = b64decode(text)
    if connection.vendor == "sqlite":
        return packed
    return list(struct.unpack(f"<{len(packed) // 4}f", packed))


# By type: from the database to the file, and back.
_CONVERSIONS: dict[str, tuple[Convert, Convert]] = {
    "text": (str, str),
    "integer": (int, int),
    "float": (float, float),
    "boolean": (bool, bool),
    "time": (
        _moment,
        lambda text: connection.ops.adapt_datetimefield_value(datetime.fromisoformat(text)),
    ),
    "date": (date.isoformat, str),
    "uuid": (lambda value: UUID(str(value)).hex, str),
    "bytes": (_base64, b64decode),
    "vector": (_packed, _vector),
}
_TYPES = {
    **dict.fromkeys(("CharField", "TextField", "SlugField", "JSONField"), "text"),
    "FloatField": "float",
    "BooleanField": "boolean",
    "DateTimeField": "time",
    "DateField": "date",
    "UUIDField": "uuid",
    "BinaryField": "bytes",
    "VectorField": "vector",
}


def _type_of(field: "Field[Any, Any]") -> str:
    if isinstance(field, ForeignKey):
        return _type_of(field.target_field)
    kind = field.get_internal_type()
    return "integer" if kind.endswith(("IntegerField", "AutoField")) else _TYPES[kind]


def models_in(apps: Apps) -> list[type[Model]]:
    """Return a model for each table, including the tables of many-to-many fields."""
    models = apps.get_models(include_auto_created=True)
    return [model for model in models if model._meta.managed and not model._meta.proxy]


@dataclass(frozen=True)
class Table:
    name: str
    columns: dict[str, str]  # name -> type, in the order of a row's values

    @classmethod
    def of(cls, model: type[Model]) -> "Table":
        fields = model._meta.local_concrete_fields
        return cls(model._meta.db_table, {str(field.column): _type_of(field) for field in fields})

    def blocks(self) -> Iterator[list[Row]]:
        """Yield the table's rows, about a megabyte at a time."""
        table, columns = self._quoted()
        conversions = [_CONVERSIONS[kind][0] for kind in self.columns.values()]
        block: list[Row] = []
        size = 0
        with connection.chunked_cursor() as cursor:
            cursor.execute(f"SELECT {columns} FROM {table}")  # noqa: S608 - a model's own names
            while rows := cursor.fetchmany(200):
                for row in rows:
                    block.append(values := _converted(conversions, row))
                    size += sum(len(value) if isinstance(value, str) else 8 for value in values)
                    if size >= _BLOCK_BYTES:
                        yield block
                        block, size = [], 0
        if block:
            yield block

    def insert(self, block: list[Row]) -> None:
        table, columns = self._quoted()
        conversions = [_CONVERSIONS[kind][1] for kind in self.columns.values()]
        rows = [_converted(conversions, row) for row in block]
        with connection.cursor() as cursor, connection.wrap_database_errors:
            if connection.vendor == "postgresql":
                with cursor.copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
                    for row in rows:
                        copy.write_row(row)
            else:
                values = ", ".join(["%s"] * len(self.columns))
                cursor.executemany(f"INSERT INTO {table} ({columns}) VALUES ({values})", rows)  # noqa: S608 - quoted

    def _quoted(self) -> tuple[str, str]:
        quote = connection.ops.quote_name
        return quote(self.name), ", ".join(map(quote, self.columns))


def _converted(conversions: list[Convert], row: Row) -> list[Any]:
    pairs = zip(conversions, row, strict=True)
    return [None if value is None else convert(value) for convert, value in pairs]
