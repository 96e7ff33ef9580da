"""Mail addresses, in the one spelling that every mail program reads the same way."""

import re

_LABEL = r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?"
# Narrower than RFC 5322. Relays route on % and !, some deliver | and / to a program or a file,
# and ? can open an encoded word.
_ATOM = r"[a-z0-9#$&'*+=^_{}~-]+"
_ADDRESS = re.compile(
    rf"(?!-){_ATOM}(?:\.{_ATOM})*@(?:(?:{_LABEL}\.)+(?![0-9]+\Z){_LABEL}|localhost)", re.I | re.A
)


def is_address(text: str) -> bool:
    """Whether the text is one bare ASCII address: no name, comment, group, quote, route or list."""
    return len(text) <= 254 and bool(_ADDRESS.fullmatch(text))
