"""From an id to the page about it. A new kind of row is one line in `PAGES`."""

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
    """Empty if it is no id, or its kind has no page."""
    prefix, _, rest = id.partition("_")
    if len(rest) != 24 or not (rest.isascii() and rest.isalnum()):
        return ""
    if prefix in _LISTS:
        return f"{url_for(request, _LISTS[prefix])}?{urlencode({'id': id})}"
    return url_for(request, PAGES[prefix], id) if prefix in PAGES else ""
