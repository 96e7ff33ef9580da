"""Finding erased words in text that otherwise stays, in time that is linear in both."""

from collections import defaultdict
from collections.abc import Iterable

from memory.rules import passages
from memory.rules.passages import Span, fold

BLOT = "\u2588"
# Anything shorter turns up in unrelated text by chance.
_PHRASE_CHARS, _SENTENCE_CHARS = 8, 16
_PIECE_CHARS = 128  # a longer sentence is looked for in pieces, which bounds the work at one place
_EDGES = f".!?\"'\u201d\u2019)]\u3002{BLOT}"


class Blotter:
    """Each of `phrases`, and each sentence of `texts`, is found up to what `fold` ignores."""

    def __init__(self, phrases: Iterable[str] = (), texts: Iterable[str] = ()) -> None:
        self.pieces: set[str] = set()
        self.lengths: dict[str, set[int]] = defaultdict(set)  # of the pieces, by how they begin
        for phrase in phrases:
            self._add(phrase, shortest=_PHRASE_CHARS)
        for sentence in (each for text in texts for each in passages.sentences(text)):
            self._add(sentence, shortest=_SENTENCE_CHARS)

    def __call__(self, text: str, spans: Iterable[Span] = ()) -> str:
        """The result is as long as `text`, so the places of other passages still hold."""
        parts, at = [], 0
        for start, end in _merged(sorted([*passages.unfold(self._places(text), text), *spans])):
            parts += [text[at:start], BLOT * len(text[start:end])]
            at = end
        return "".join([*parts, text[at:]])

    def finds(self, texts: Iterable[str]) -> bool:
        return any(map(self._places, texts))

    def _add(self, words: str, *, shortest: int) -> None:
        for part in fold(words).split(BLOT):  # or one erasure would find the blots of another
            if len(part := part.strip(_EDGES)) < shortest:
                continue
            for at in range(0, len(part), _PIECE_CHARS):
                start = max(min(at, len(part) - _PIECE_CHARS), 0)  # the last overlaps, to be whole
                piece = part[start : start + _PIECE_CHARS]
                self.pieces.add(piece)
                self.lengths[piece[:_PHRASE_CHARS]].add(len(piece))

    def _places(self, text: str) -> list[Span]:
        folded = fold(text) if self.pieces else ""
        return _merged(
            (at, at + len(piece))
            for at in range(len(folded))
            for length in self.lengths.get(folded[at : at + _PHRASE_CHARS], ())
            if (piece := folded[at : at + length]) in self.pieces
        )


def _merged(spans: Iterable[Span]) -> list[Span]:
    """`spans` are in the order of their starts."""
    merged: list[Span] = []
    for start, end in spans:
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged
