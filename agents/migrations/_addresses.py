"""How addresses were spelled when page keys were added. Migrations use this copy.

Do not make it follow `agents.gate.urls`: a change there needs a migration of its own.
"""

import hashlib
import posixpath
import re
from operator import itemgetter
from urllib.parse import quote, unquote_to_bytes, urlsplit

_DEFAULT_PORTS = {"http": 80, "https": 443}
_WEB_PREFIX = re.compile(r"\Ahttps?://(?:www\.(?=.*\.))*")
_TRACKING = re.compile(
    r"utm|utm_.*|[gd]clid|[gw]braid|(?:fb|ms|y|tw|tt)clk?id|srsltid|igshid|mc_[ce]id|_g[al]"
    r"|_hsenc|_hsmi|mkt_tok",
    re.IGNORECASE,
)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def locate(uri: str) -> tuple[str, str]:
    """A URI's origin and its normal form, whose digest is a source's `uri_key`."""
    try:
        parts = urlsplit(uri.strip())
        host, port = (parts.hostname or "").rstrip(".").encode("idna").decode(), parts.port
    except ValueError:
        return "", uri
    if not host:
        return "", uri
    host = f"[{host}]" if ":" in host else host
    usual = port in (None, _DEFAULT_PORTS.get(parts.scheme))
    origin = f"{parts.scheme}://{host}{'' if usual else f':{port}'}"[:300]
    return origin, f"{origin}{parts.path or '/'}{'?' if parts.query else ''}{parts.query}"


def site_of(origin: str) -> str:
    return _WEB_PREFIX.sub("https://", origin)


def page_of(origin: str, normal: str) -> str:
    """The spelling whose digest is a source's `page_key`. It takes what `locate` returns."""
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
