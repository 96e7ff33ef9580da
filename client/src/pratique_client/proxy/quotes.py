"""Phrases by which to tell that a new chat's messages quote an earlier chat.

A summary in a wrapper, or a sub-agent's prompt, is a user's message in form only.
"""

import re
from collections.abc import Iterable

PHRASE_BYTES = 24  # a user may well write a shorter one that some model has written too

# Line ends, also as JSON writes them, and what a wrapper may put round a text.
_BREAK = re.compile(r'\\[nrt"]|[\n\r\t"<>\[\]{}*`]')
_CLAUSE_END = re.compile(r"[.,;:!?]\s|[\u3001\u3002\uff01\uff0c\uff1a\uff1b\uff1f]")


def phrases(texts: Iterable[str], most: int) -> list[str]:
    """Return at most `most` of the texts' lines and clauses, spread evenly over them."""
    lines = (line for text in texts for line in _BREAK.split(text))
    pieces = (
        each.strip(" .,;:!?-#") for line in lines for each in (line, *_CLAUSE_END.split(line))
    )
    found = [each for each in dict.fromkeys(pieces) if _size(each) >= PHRASE_BYTES]
    return found[:: len(found) // most + 1]


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
