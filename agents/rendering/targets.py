"""Where a link or an image really leads, as HTML to put beside it."""

import re
from urllib.parse import quote

from agents.gate.links import hosts_named
from agents.rendering.lookalikes import ascii_host
from agents.rendering.visible import mark_html, text_html

# No user name before the host: in https://bank.example@evil.example it is the disguise.
_LINKABLE = re.compile(
    r"(?P<scheme>https?://|mailto:[\w.+-]++@)(?P<host>[^\s/\\?#@:%]++|\[[0-9a-f:]++\])"
    r"(?P<rest>(?::[0-9]{1,5})?(?:[/?#].*)?)",
    re.IGNORECASE,
)
_HARMLESS = re.compile(r"(?:#.*|tel:[0-9+ ()-]+)?")  # leads to no site, and does not claim to


def href(url: str) -> str:
    """Return the URL in ASCII, or "" if it may not be followed."""
    parts = _LINKABLE.fullmatch(url)
    if not parts or not url.isprintable():
        return ""
    host = ascii_host(parts["host"])
    if not re.fullmatch(r"[\w.-]+|\[[0-9a-f:]+\]", host, re.ASCII):
        return ""
    return parts["scheme"] + host + quote(parts["rest"], safe="%/:?#@!$&'()*+,;=~[]")


def target_html(url: str, title: str = "") -> str:
    shown = f'<span class="link-target">({text_html(href(url) or url)})</span>'
    return f'{shown} <span class="link-title">“{text_html(title)}”</span>' if title else shown


def image_html(url: str, alt: str, title: str = "") -> str:
    name = f"Image not loaded: {text_html(alt)}" if alt else "Image not loaded"
    return f'<span class="image-placeholder">{name} {target_html(url, title)}</span>'


def mismatch_html(words: str, url: str) -> str:
    """Return a mark if a link does not lead to the site that its words name, and "" otherwise."""
    if not (parts := _LINKABLE.fullmatch(href(url))):
        note = "" if _HARMLESS.fullmatch(url) else "not a plain web or mail address"
    else:
        host, named = parts["host"], hosts_named(words)
        honest = named is not None and all(_is_within(host, each) for each in named)
        note = "" if honest else f"really leads to {host}"
    return f" {mark_html(note, 'misleading')}" if note else ""


def _is_within(host: str, named: str) -> bool:
    site = ascii_host(re.sub(r":[0-9]+\Z", "", named)).removeprefix("www.")
    return f".{host}".endswith(f".{site}")
