"""Fields and the base class that all tables share."""

import json
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper
from django.utils import timezone

from agents.gate.audience import EVERYONE, Audience
from agents.ids import new_id

if TYPE_CHECKING:
    _Text = models.CharField[str, str]
    _Json = models.TextField[Any, Any]
else:
    _Text, _Json = models.CharField, models.TextField


class IdField(_Text):
    """An id from `new_id`, compared byte by byte on both databases."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{"max_length": 32, **kwargs})

    def db_type(self, connection: BaseDatabaseWrapper) -> str | None:
        if connection.vendor == "postgresql":
            # Spelled out, as Django adds a second index, for LIKE, to every "varchar" key.
            return f'character varying({self.max_length}) COLLATE "C"'
        return super().db_type(connection)


def primary_id(prefix: str) -> IdField:
    return IdField(primary_key=True, default=partial(new_id, prefix), editable=False)


class JsonText(_Json):
    """JSON kept as text. `jsonb` would reorder keys and respell numbers that a person approved."""

    def from_db_value(self, value: str | None, *_: object) -> Any:
        return None if value is None else json.loads(value)

    def to_python(self, value: Any) -> Any:
        return value

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else json.dumps(value, ensure_ascii=False)


class AudienceField(JsonText):
    """An `Audience`, as its stated and its presumed lists. Everyone is the empty text."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"default": "", **options})

    def get_default(self) -> Audience:
        return EVERYONE

    def from_db_value(self, value: str | None, *_: object) -> Audience:
        return _read_audience(value) if value else EVERYONE

    def get_prep_value(self, value: Any) -> str:
        return _write_audience(value) if isinstance(value, Audience) else str(value)


@lru_cache(4096)
def _read_audience(text: str) -> Audience:
    return Audience(*(frozenset(map(frozenset, lists)) for lists in json.loads(text)))


@lru_cache(4096)
def _write_audience(audience: Audience) -> str:
    both = [sorted(map(sorted, lists)) for lists in (audience.stated, audience.presumed)]
    return json.dumps(both, ensure_ascii=False) if any(both) else ""


class TenantRow(models.Model):
    tenant = models.ForeignKey("agents.Tenant", models.PROTECT, related_name="+", db_index=False)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True
