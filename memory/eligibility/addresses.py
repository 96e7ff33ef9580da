"""Matching sources to the URI or origin that a case names."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q, QuerySet

from agents import audit
from agents.gate import urls
from agents.models import Source
from agents.text import digest, storable
from memory.models import Case

# The columns of a source that `watch_keys` reads.
COLUMNS = ("tenant_id", "uri_key", "page_key", "origin")


@dataclass(frozen=True)
class Address:
    value: str  # in its normal form
    sources: QuerySet[Source]  # every fetch of the address, however it was spelled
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
    # A source whose URI was erased before page keys existed holds its exact URI's digest instead.
    sources = sources.filter(page_key__in=[page, digest(uri)])
    return Address(uri, sources, watch_key(tenant_id, "uri_key", page))


def window(since: datetime | None, until: datetime | None) -> Q:
    """Return a filter for the sources that arrived between two times, both included."""
    bounds = {"created_at__gte": since, "created_at__lte": until}
    return Q(**{lookup: moment for lookup, moment in bounds.items() if moment})


def watch_key(tenant_id: str, kind: str, value: str) -> str:
    """Return a watch's key, which is a keyed digest. `kind` is digest, uri_key or origin."""
    return audit.keyed(f"{tenant_id} {kind} {value}")


def watch_keys(source: Source) -> set[str]:
    """Return the keys of all watches that would match this source's address.

    The exact URI and origin are included beside their normal forms, because an older watch that is
    known only by its digest cannot be converted to the normal form.
    """
    pages = {("uri_key", key) for key in (source.page_key, source.uri_key)}
    sites = {("origin", origin) for origin in (urls.site_of(source.origin), source.origin)}
    return {watch_key(source.tenant_id, kind, value) for kind, value in pages | sites}
