"""One request of the table: filling in its ids, sending it, and seeing what it changed."""

import json
import re
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from urllib.parse import quote, urlencode

from django.core.cache import cache
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection, transaction
from django.urls import get_resolver, resolve

API = "/api/v1"
_NAME = re.compile(r"\{([a-z_]+)\}")


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    who: tuple[str, ...]
    body: dict = field(default_factory=dict)  # JSON for the API, else a form
    query: dict = field(default_factory=dict)
    status: int | None = None  # for those who may; by default, anything under 400
    refusals: tuple[int, ...] = (403,)  # for the tenant's other roles

    def __str__(self):
        return f"{self.method} {self.path.removeprefix('/t/{tenant}')}"

    @property
    def is_api(self):
        return self.path.startswith(API)

    @property
    def route(self):
        return resolve(_NAME.sub("x", self.path)).route

    @property
    def names(self):
        """The ids that it refers to, in its path, query or body."""
        return sorted({*_NAME.findall(repr([self.path, self.query, self.body]))} - {"tenant"})

    def client(self, world, role):
        return (world.keys if self.is_api else world.logins)[role]

    def filled(self, world, **ids):
        ids = {"tenant": world.slug, **world.ids, **ids}
        parts = {name: _fill(getattr(self, name), ids) for name in ("path", "query", "body")}
        return replace(self, **parts)

    def send(self, client, headers=None, raw=None):
        cache.clear()  # rate limits have tests of their own
        url = f"{self.path}?{_encoded(self.query)}"
        if self.method == "GET":
            return client.get(url, headers=headers)
        if self.is_api:
            body, content_type = json.dumps(self.body), "application/json"
        elif self.method == "POST" and not raw and (content := self.body.get("file")):
            file = SimpleUploadedFile("upload.csv", content)
            texts = {
                name: _bytes(text).decode(errors="replace") for name, text in self.body.items()
            }
            return client.post(url, {**texts, "file": file}, headers=headers)
        else:
            body, content_type = _encoded(self.body), "application/x-www-form-urlencoded"
        return client.generic(self.method, url, raw or body, content_type, headers=headers)


def _fill(value, ids):
    if isinstance(value, dict):
        return {key: _fill(item, ids) for key, item in value.items()}
    if isinstance(value, list):
        return [_fill(item, ids) for item in value]
    return _NAME.sub(lambda name: ids[name[1]], value) if isinstance(value, str) else value


def _bytes(value):
    return str(value).encode(errors="surrogatepass")


def _encoded(fields):
    return urlencode(fields, doseq=True, errors="surrogatepass")


def segment(text):
    return quote(_bytes(text), safe="")


def routes(patterns=None, prefix=""):
    """Every route of the URL map, spelled as `resolve` spells it."""
    for each in get_resolver().url_patterns if patterns is None else patterns:
        route = prefix + str(each.pattern).removeprefix("^" if prefix else "")
        yield from routes(each.url_patterns, route) if hasattr(each, "url_patterns") else [route]


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def stored():
    """Every row of every table, but for the traces of merely having asked."""
    found = set()
    with connection.cursor() as cursor:
        for table in set(connection.introspection.table_names(cursor)) - {"django_session"}:
            cursor.execute(f'SELECT * FROM "{table}"')
            columns = [column[0] for column in cursor.description]
            for row in cursor.fetchall():
                cells = (
                    cell for cell in zip(columns, row, strict=True) if cell[0] != "last_used_at"
                )
                found.add(f"{table} {list(cells)}")
    return found
