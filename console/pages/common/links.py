"""Links from an id to its page. `PAGES` maps the prefix of an id to the name of a route."""

from urllib.parse import urlencode

from console.pages.common.base import PageRequest, url_for

PAGES = {
    "run": "run",
    "call": "call",
    "src": "source",
    "mem": "record",
    "dsp": "dispute",
    "nsp": "namespace",
    "imp": "import",
    "qua": "case",
    "stp": "plan",
    "key": "key",
    "mbr": "person",
}
_LISTS = {"agt": "agents", "usr": "users"}


def link_to(request: PageRequest, id: str) -> str:
    """Return the path of the page about `id`, or "" if it is not an id or has no page."""
    prefix, _, rest = id.partition("_")
    if len(rest) != 24 or not (rest.isascii() and rest.isalnum()):
        return ""
    if prefix in _LISTS:
        return f"{url_for(request, _LISTS[prefix])}?{urlencode({'id': id})}"
    return url_for(request, PAGES[prefix], id) if prefix in PAGES else ""
