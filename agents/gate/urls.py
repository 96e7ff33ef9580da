"""Matching, finding and normalising URLs, for the gate's URL rule and for quarantines."""

import posixpath
import re
from collections.abc import Iterable
from operator import itemgetter
from typing import Any
from urllib.parse import quote, unquote, unquote_to_bytes, urlsplit

from agents.limits import URI_CHARS
from agents.text import strings

# An entry of an allowlist.
HOST = re.compile(r"(\*\.(?=.*\.))?[a-z0-9-]+(\.[a-z0-9-]+)*(:[0-9]{1,5})?", re.I | re.A)
# Narrower than any HTTP client's parser, so that the two cannot disagree on the host:
# no user name, backslash, white space, escape or non-ASCII character can be part of it.
_PLAIN_URL = re.compile(
    r"(?P<scheme>https?)://(?P<host>[a-z0-9.-]+)(?::(?P<port>[0-9]{1,5}))?(?:[/?#][^\s\\]*)?",
    re.IGNORECASE | re.ASCII,
)
_IN_URL = r"[^\s<>\"`\u3000-\u303f\uff01-\uff0f]"
_URL_IN_TEXT = re.compile(rf"https?://{_IN_URL}+", re.IGNORECASE)
# A whole word that starts with a host name, so no part of a mail address or of a file's path.
_SCHEMELESS = re.compile(
    rf"(?<![\w@./:\\-])(?:[a-z0-9-]+\.)+[a-z]{{2,}}(?::[0-9]{{1,5}})?"
    rf"(?:[/?#]{_IN_URL}*|(?![\w@+-]|\.\w))",
    re.IGNORECASE,
)
_DEFAULT_PORTS = {"http": "80", "https": "443"}
_WEB_PREFIX = re.compile(r"\Ahttps?://(?:www\.(?=.*\.))*")
# Query parameters that analytics and advertising add to a link. None changes the page.
_TRACKING = re.compile(
    r"utm|utm_.*|[gd]clid|[gw]braid|(?:fb|ms|y|tw|tt)clk?id|srsltid|igshid|mc_[ce]id|_g[al]"
    r"|_hsenc|_hsmi|mkt_tok",
    re.IGNORECASE,
)


def on_allowlist(url: str, allowlist: Iterable[str]) -> bool:
    """Match host and port. `*.example.com` is subdomains only; no port means the default port."""
    parts = _PLAIN_URL.fullmatch(url)
    if not parts or not url.isprintable():
        return False
    host = parts["host"].lower()
    default = _DEFAULT_PORTS[parts["scheme"].lower()]
    for entry in allowlist:
        name, _, port = entry.partition(":")
        named = host.endswith(name[1:]) if name.startswith("*.") else host == name
        if named and (port or default) == (parts["port"] or default):
            return True
    return False


def typed_in(text: str) -> list[str]:
    """Return the URLs in prose, in each spelling that a model may fetch. No spelling adds data.

    URLs without a scheme come last: file names look the same, and the caller cuts a long list.
    """
    found = [form for url in _URL_IN_TEXT.findall(text) for form in _spellings(url)]
    for url in dict.fromkeys(_SCHEMELESS.findall(_URL_IN_TEXT.sub(" ", text))):
        found += [
            scheme + form for form in _spellings(url) for scheme in ("", "https://", "http://")
        ]
    return list(dict.fromkeys(found))


def _spellings(url: str) -> list[str]:
    """Return the URL as written, without trailing punctuation, and with "/" after a bare host."""
    bare = url.rstrip(".,;:!?'*")
    barest = bare.rstrip(".,;:!?'*)]}")
    has_path = re.search("[/?#]", barest.split("://", 1)[-1])
    return [url, bare, barest, *([] if has_path else [f"{barest}/"])]


def not_echoed(uris: Iterable[str], arguments: Any) -> list[str]:
    """Drop result URIs that repeat the search's arguments: the model could have put data in them.

    A search engine normalises a URL that it echoes, so only normalised host and path are compared.
    """
    text = "\n".join(strings(arguments))
    asked = "\n".join([unquote(text).casefold(), *map(_host_and_path, text.split())])
    return [uri for uri in uris if len(uri) < URI_CHARS and _host_and_path(uri) not in asked]


def _host_and_path(uri: str) -> str:
    address = re.split("[?#]", uri)[0].split("://", 1)[-1]
    host, _, path = unquote(address).casefold().partition("/")
    host = host.removesuffix(":443").removesuffix(":80").rstrip(".").removeprefix("www.")
    return host + posixpath.normpath(f"/{path.lstrip('/')}").rstrip("/")


def locate(uri: str) -> tuple[str, str]:
    """Return a URI's origin, and the URI with no fragment, default port or upper-case host."""
    try:
        parts = urlsplit(uri.strip())
        host, port = (parts.hostname or "").rstrip(".").encode("idna").decode(), parts.port
    except ValueError:
        return "", uri
    if not host:
        return "", uri
    host = f"[{host}]" if ":" in host else host
    usual = port is None or str(port) == _DEFAULT_PORTS.get(parts.scheme)
    origin = f"{parts.scheme}://{host}{'' if usual else f':{port}'}"[:300]
    return origin, f"{origin}{parts.path or '/'}{'?' if parts.query else ''}{parts.query}"


def site_of(origin: str) -> str:
    """Normalise a web origin, so that `http` or `https` and `www.` make no difference."""
    return _WEB_PREFIX.sub("https://", origin)


def origins_of_site(origin: str) -> list[str]:
    """Return `origin` and its variants: `http` and `https`, with and without `www.`."""
    host = site_of(origin).removeprefix("https://")
    usual = (f"{scheme}://{www}{host}" for scheme in _DEFAULT_PORTS for www in ("", "www."))
    return [origin, *(each for each in usual if site_of(each) == site_of(origin))]


def page_of(uri: str) -> str:
    """Normalise a URI, so that a quarantine matches every address of the same web page.

    It ignores what `site_of` does, a final slash, dot segments, optional escapes, the order of
    parameters and those that only track a visitor. Any other parameter may pick another page.
    """
    origin, normal = locate(uri)
    if not _WEB_PREFIX.match(origin):
        return normal
    path, _, query = normal.removeprefix(origin).partition("?")
    path = posixpath.normpath("/" + "/".join(map(_escaped, path.split("/"))).lstrip("/"))
    pairs = (each.replace("+", " ").partition("=") for each in query.split("&") if each)
    kept = [(_escaped(name), _escaped(value)) for name, _, value in pairs]
    kept = sorted((pair for pair in kept if not _TRACKING.fullmatch(pair[0])), key=itemgetter(0))
    query = "&".join(f"{name}={value}" for name, value in kept)
    return f"{site_of(origin)}{path}{'?' if query else ''}{query}"


def _escaped(part: str) -> str:
    return quote(unquote_to_bytes(part), safe="")
