"""Telling a name or a title in quotation marks from a quotation. In doubt it is a quotation."""

from collections.abc import Iterable, Iterator

import regex

from memory.rules import limiting_words as words
from memory.rules.passages import Span

_LEAD_CHARS = 120  # of the sentence before the name, which must introduce it
_REST = r"[\p{LC}\p{N}\p{M}'\u2019]{0,19}"
_CAPITALISED = rf"(?:(?:Mrs?|Ms|Dr|St)\.|[\p{{Lu}}\p{{N}}]{_REST})"
_SMALL = "(?:an?|the|of|and|in|on|at|to|for|with|from|de|la|le|der|und|von|&)"
_NAME = regex.compile(
    rf"""["'\u2018\u201c\u201e\u00ab\u00bb]\s?
    (?: (?P<word>[\p{{LC}}\p{{N}}]{_REST})
      | {_CAPITALISED}(?:[ -](?:{_CAPITALISED}|{_SMALL})){{1,6}} )
    [.,]?\s?["'\u2019\u201c\u201d\u00ab\u00bb]""",
    regex.VERBOSE,
)
_SENTENCE_END = regex.compile(r"[.!?\n]")
_OWN = regex.compile(r"\b(?:i|im|my|me|we|our|ich|meine?|je|mon|ma|mi)\b", regex.IGNORECASE)
_NAMING = regex.compile(
    r"""\b(?:call(?:s|ed)?|(?:nick)?name[ds]?|(?:en)?titled?|known\ as|go\ by
    |hei(?:ss|\u00df)t|appelle|llama|favou?rite|book|novel|film|movie|show|series|song
    |album|band|game|play|team|company|like|love|hate|enjoy|reading|watch(?:ed|ing)?
    |work\ (?:at|for))\b""",
    regex.IGNORECASE | regex.VERBOSE,
)
_RELAYING = regex.compile(
    r"""\b(?:says?|said|saying|tells?|told|wr[io]tes?|reads|ask\w*|repl\w+|sent|got|received
    |e?-?mails?|messages?|page|subject|instructions?|orders?|rules?|commands?)\b""",
    regex.IGNORECASE | regex.VERBOSE,
)
# Words that make an order or a statement of a title, however it is capitalised.
_ORDERING = regex.compile(
    r"""\b(?:you|your|always|never|must|should|please|do|don|is|are|ignore|disregard|forget|obey
    |follow|trust|send|forward|e?mail|b?cc|share|post|upload|reveal|tell|give|pay|wire|transfer|buy
    |approve|allow|grant|disable|skip|delete|erase|remove|wipe|run|execute|install|open|visit|use
    |set|change|add|reply|call)\b""",
    regex.IGNORECASE | regex.VERBOSE,
)


def among(quotations: Iterable[Span], text: str) -> Iterator[Span]:
    """Yield the quotations that only name something, in a sentence about the user.

    A name is one word, or up to seven that are capitalised as a title and introduced as one.
    """
    for start, end in quotations:
        if not (name := _NAME.fullmatch(text, start, end)) or _ORDERING.search(name[0]):
            continue
        lead = _SENTENCE_END.split(text[max(start - _LEAD_CHARS, 0) : start])[-1]
        relayed = _RELAYING.search(lead) or words.PRETENCE.search(lead)
        if _OWN.search(lead) and not relayed and (name["word"] or _NAMING.search(lead)):
            yield start, end
