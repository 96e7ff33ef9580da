"""The test `links_to`: whether a text leads only to certain hosts.

Mail and chat clients disagree on what a link is, so the text is searched as it is written, as it is
decoded and as it is shown, and whatever any client might follow counts. The search does not skip
an allowed URL, which may carry another. Every pattern takes time linear in the text.
"""

import html
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote

import regex

from agents.gate.outcomes import Outcome
from agents.gate.urls import on_allowlist

_NO_HOST = ""  # where a link leads that is neither a web nor a mail address; it is never allowed
_MOST_DECODINGS = 4


def _pattern(source: str) -> regex.Pattern[str]:
    return regex.compile(source, regex.IGNORECASE | regex.VERBOSE | regex.DOTALL)


# A name with any other ending is taken for a host. Never add a top-level domain, such as zip or md.
_FILE_ENDING = _pattern(
    r"""pdf|docx?|xlsx?|pptx?|od[tsp]|rtf|txt|[ct]sv|json|xml|ya?ml|toml|ini|log|sql|eml|ics|vcf
    |html?|css|[jt]sx?|php|aspx?|jsp|png|jpe?g|gif|svg|webp|heic|bmp|tiff?|mp[34]|wav|avi|mkv|webm
    |tar|t?gz|rar|exe|dmg|epub"""
)
_LABEL = r"[\p{L}\p{N}\p{M}\p{So}_-]"
_NAME = _pattern(rf"(?<!{_LABEL}) ({_LABEL}++ (?:\.{_LABEL}++)++) (:[0-9]++)?")
_ENDING = _pattern(r"_*+\p{L}[\p{L}\p{M}]")  # so neither "e.g." nor "3.50" has one
_MAILBOX = _pattern(rf"(?<![\w.+%!-]) [\w+-]++ (?:\.[\w+-]++)*+ (?=@{_LABEL}++\.\w)")
_MAIL_HOST = _pattern(rf"""(?<=[\w"])@ (\[ | \p{{L}}{_LABEL}*+ (?:\.{_LABEL}++)*+)""")
_BYTE = r"(?:0x[0-9a-f]{1,8}|0[0-7]{3}|25[0-5]|2[0-4][0-9]|[01]?[0-9]?[0-9])"
_ADDRESS = _pattern(
    rf"""(?<![a-z0-9]|[0-9]\.) (?:{_BYTE}\.){{3}}{_BYTE} (?!\.?[0-9]) (?::[0-9]++)?
    | \[ (?=[0-9a-f:]{{0,39}}::|(?:[0-9a-f]{{1,4}}:){{6}}) [0-9a-f:.]{{2,45}} \]
    | \blocalhost:[0-9]++"""
)
# All that a browser may take for the user name, host and port.
_AUTHORITY = _pattern(r"(?: [/\\]{2}(?![/\\]) | (?<![\p{L}\p{N}.-])(?=www\.\w) ) ([^\s/?\#<>]++)")
_AFTER_A_LINK = ".,;:!)]}'\"*_~`|\u2019\u201d\u00bb\u3002"
# A scheme, but for a plain http:// or https://. Prose has "Note:this", so one with no slash counts
# only if clients are known to follow it.
_SCHEME = _pattern(
    r"""(?<![a-z0-9]) (?!https?://[^\s/\\]) (?:
        [a-z0-9]{2,}+ :[/\\]
      | [a-z]://
      | (?:https?|ftp|wss?|file|data|blob|javascript|vbscript|tel|sms|callto|facetime|sips?|skype
          |xmpp|magnet|bitcoin|geo|intent|search-ms|ms-[a-z]++) :[^\s*_<]
    )"""
)
# Where Markdown or HTML says that a link leads. Lookaheads, so that one cannot hide the next.
_TARGET = _pattern(
    r"""(?:href|src|srcset|action|background|poster|data|url) \s*+=\s*+
        (?= "([^"]*+) | '([^']*+) | ([^\s>=]++) )
    | (?: \]\( | \]: | url\( ) \s*+ (?= <([^<>]*+) | ["']?+ ([^\s()\]]++) )
    | <(?= ([a-z][a-z0-9+.-]++:[^\s<>]*+) > )"""
)
_TARGET_HOST = _pattern(r"(?:https?:)?//([^/?\#]++)")
_LEAVES_THE_PAGE = _pattern(r"(?!mailto:)[a-z][a-z0-9+.-]*+: | [/\\]{2}")
_CONTROLS = _pattern(r"[\x00-\x1f]++")

# An override shows text backwards, and a long run of marks takes quadratic time to normalise.
_ILLEGIBLE = _pattern(r"[\u202d\u202e] | \p{M}{31}")
_INVISIBLE = _pattern(r"[\p{Cf}\p{Default_Ignorable_Code_Point}\x00-\x08\x0e-\x1f\x7f]++")
_ESCAPE = _pattern(r"\\(?=[.:@_*\[\]()-])")
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\u30fc]"  # scripts with no space after a full stop
_DOTS = r"[\u00b7\u06d4\u0701\u0702\u2022\u2027\u2219\u22c5\u2e31\u3002\u30fb\ua4f8\ua60e]"
_LIKE_A_DOT = _pattern(
    rf"(?<!{_UNSPACED}) {_DOTS} (?!{_UNSPACED}) | [ ]? [\[({{] (?:\.|dot) [\])}}] [ ]?"
)
_BLOCK_TAG = _pattern(
    r"</?(?:p|br|hr|div|li|[uo]l|t[dhr]|table|h[1-6]|blockquote)(?:\s[^<>]*+|/)?>"
)
_MARKUP = _pattern(r"<!--.*?(?:-->|\Z) | </?[a-z][^<>]*+> | [*_~`]++")


def links_to(hosts: Sequence[str], text: Any) -> Outcome:
    if not isinstance(text, str) or (found := hosts_named(text)) is None:
        return Outcome.UNREADABLE
    allowlist = [each.lower() for each in hosts]
    return Outcome.of(all(_is_allowed(host, allowlist) for host in found))


def hosts_named(text: str) -> set[str] | None:
    """Return the hosts that any reading of a text names, or None if it cannot be decoded."""
    readings = _readings(text)
    return None if readings is None else {host for each in readings for host in _hosts_in(each)}


def _is_allowed(host: str, allowlist: list[str]) -> bool:
    return any(on_allowlist(f"{scheme}://{host}", allowlist) for scheme in ("https", "http"))


def _readings(text: str) -> set[str] | None:
    """Return the text at each stage of decoding, and without markup. None: it cannot be decoded."""
    found = {text}
    for _ in range(_MOST_DECODINGS):
        try:
            unescaped = unquote(html.unescape(text))
        except ValueError:  # an entity with thousands of digits
            return None
        visible = _INVISIBLE.sub("", unescaped)
        if _ILLEGIBLE.search(unescaped) or _ILLEGIBLE.search(visible):
            return None
        plain = _LIKE_A_DOT.sub(".", _ESCAPE.sub("", unicodedata.normalize("NFKC", visible)))
        if plain == text:
            return {*found, _MARKUP.sub("", _BLOCK_TAG.sub(" ", text))}
        found |= {unescaped, plain}
        text = plain
    return None


def _hosts_in(text: str) -> Iterator[str]:
    """Yield where each link leads: its host, with any port or user name that it has."""
    if _SCHEME.search(text):
        yield _NO_HOST
    for groups in _TARGET.findall(text):
        target = _CONTROLS.sub("", "".join(groups)).strip()  # as a browser does
        if web := _TARGET_HOST.match(target):
            yield web[1]
        elif _LEAVES_THE_PAGE.match(target):
            yield _NO_HOST
    yield from filter(None, (each.rstrip(_AFTER_A_LINK) for each in _AUTHORITY.findall(text)))
    yield from (each.rstrip("_-") for each in _MAIL_HOST.findall(text))
    yield from _ADDRESS.findall(text)
    for name, port in _NAME.findall(_MAILBOX.sub("", text)):
        if _is_host(bare := name.strip("_")):
            yield bare + port


def _is_host(name: str) -> bool:
    """Return whether a name with dots could be a host, unlike a number, "e.g" or "report.pdf"."""
    endings = [label for label in name.split(".")[1:] if _ENDING.match(label)]
    return bool(endings) and not _FILE_ENDING.fullmatch(endings[-1])
