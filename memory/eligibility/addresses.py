"""Matching sources to the URI or origin that a case names."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q, QuerySet

from agents import audit
from agents.gate import urls
from agents.models import Source
from agents.text import digest, storable
from memory.models import Case

# What `watch_keys` reads of a source.
COLUMNS = ("tenant_id", "uri_key", "page_key", "origin")


@dataclass(frozen=True)
class Address:
    value: str  # in its normal form
    sources: QuerySet[Source]  # all that came from it, however the address was spelled
    watch_key: str


def address(tenant_id: str, kind: str, value: str) -> Address:
    """Look up a URI or an origin. A `value` that has no origin matches nothing as an origin."""
    origin, uri = urls.locate(storable(value).strip())
    sources = Source.objects.filter(tenant_id=tenant_id)
    if kind == Case.Target.ORIGIN:
        origins = urls.origins_of_site(origin)
        key = watch_key(tenant_id, "origin", urls.site_of(origin))
        return Address(origin, sources.filter(origin__in=origins if origin else []), key)
    page = digest(urls.page_of(uri))
    # A source whose URI was erased before it had a page key is known by its exact URI.
    sources = sources.filter(page_key__in=[page, digest(uri)])
    return Address(uri, sources, watch_key(tenant_id, "uri_key", page))


def window(since: datetime | None, until: datetime | None) -> Q:
    """A filter for the sources that arrived between two times, both included."""
    bounds = {"created_at__gte": since, "created_at__lte": until}
    return Q(**{lookup: moment for lookup, moment in bounds.items() if moment})


def watch_key(tenant_id: str, kind: str, value: str) -> str:
    """A keyed digest of what a case waits for. `kind` is digest, uri_key or origin."""
    return audit.keyed(f"{tenant_id} {kind} {value}")


def watch_keys(source: Source) -> set[str]:
    """The keys of the watches on this source's address.

    They include its exact URI and origin, as a watch whose address is unknown cannot be widened.
    """
    pages = {("uri_key", key) for key in (source.page_key, source.uri_key)}
    sites = {("origin", origin) for origin in (urls.site_of(source.origin), source.origin)}
    return {watch_key(source.tenant_id, kind, value) for kind, value in pages | sites}
