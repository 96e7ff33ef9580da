"""Host names and words that read as one thing and are another."""

from collections.abc import Iterator

import idna
import regex

# Scripts with letters that pass for each other's. Latin beside Chinese or Arabic is ordinary.
_SCRIPTS = {
    name: regex.compile(rf"\p{{Script={name}}}")
    for name in ("Latin", "Cyrillic", "Greek", "Armenian", "Cherokee", "Coptic", "Lisu")
}
_NON_ASCII_LINE = regex.compile(r"^[\x00-\x09\x0b-\x7f]*+[^\x00-\x7f].*", regex.MULTILINE)
_WORD = regex.compile(r"[\p{L}\p{M}]++")
_UNIT = regex.compile(r"[\u03bc\u0394][A-Za-z]{1,3}|[kMm]\u03a9")  # micro-, delta-, -ohm
_LABEL = r"[\w\p{So}\p{Cf}-]++"
_HOST = regex.compile(
    # After "//" or "@", a browser also takes the ideographic and full-width stops for dots.
    rf"(?<=//|[^\s@]@){_LABEL}(?:[.\u3002\uff0e\uff61]{_LABEL})*+"
    rf"|(?<![\w\p{{So}}\p{{Cf}}-])(?P<bare>{_LABEL}(?:\.{_LABEL})++)"
)
_BARE_HOST = regex.compile(r"www\..+|.+\.[a-z]{2,24}")
_LABEL_CHARS = 63  # DNS allows no more, and punycode takes quadratic time


def ascii_host(host: str) -> str:
    """Return the name that a browser would look up."""
    try:
        host = idna.uts46_remap(host, std3_rules=False)
    except idna.IDNAError:
        host = host.lower()
    return ".".join(map(_ascii_label, host.split(".")))


def warnings(text: str) -> Iterator[tuple[int, str]]:
    """Yield the end position and a note for each non-ASCII host and each word of mixed scripts."""
    if text.isascii():
        return
    noted = bytearray(len(text))
    lines = [line.span() for line in _NON_ASCII_LINE.finditer(text)]
    for host in (each for line in lines for each in _HOST.finditer(text, *line)):
        if not host[0].isascii() and (not host["bare"] or _BARE_HOST.fullmatch(host[0])):
            noted[host.start() : host.end()] = b"\1" * len(host[0])
            yield host.end(), f"host: {ascii_host(host[0])}"
    for word in (each for line in lines for each in _WORD.finditer(text, *line)):
        if word[0].isascii() or noted[word.start()] or _UNIT.fullmatch(word[0]):
            continue
        scripts = [name for name, letter in _SCRIPTS.items() if letter.search(word[0])]
        if len(scripts) > 1:
            yield word.end(), f"mixes {' and '.join(scripts)}: {_ascii_label(word[0])}"


def _ascii_label(label: str) -> str:
    if label.isascii() or len(label) > _LABEL_CHARS:
        return label.encode("ascii", "backslashreplace").decode()
    return "xn--" + label.encode("punycode").decode()
