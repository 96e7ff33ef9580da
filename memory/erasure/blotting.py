"""Finding erased words in text that otherwise stays."""

from collections import defaultdict
from collections.abc import Iterable

from memory.rules import passages
from memory.rules.passages import Span, fold

BLOT = "\u2588"
# Anything shorter turns up in unrelated text by chance.
_PHRASE_CHARS, _SENTENCE_CHARS = 8, 16
_EDGES = f" .!?\"'\u201d\u2019)]\u3002{BLOT}"


class Blotter:
    """A few `phrases` are found anywhere; the many sentences of `texts` where a sentence ends."""

    def __init__(self, phrases: Iterable[str] = (), texts: Iterable[str] = ()) -> None:
        bare = (phrase.strip(_EDGES) for phrase in phrases)
        self.phrases = {phrase for phrase in bare if len(fold(phrase)) >= _PHRASE_CHARS}
        self.by_ending: dict[str, set[str]] = defaultdict(set)
        for sentence in (each for text in texts for each in passages.sentences(text)):
            if len(ending := _ending(sentence)) == _SENTENCE_CHARS and BLOT not in sentence:
                self.by_ending[ending].add(sentence.strip(_EDGES))

    def __call__(self, text: str, spans: Iterable[Span] = ()) -> str:
        """The result is as long as `text`, so the places of other passages still hold."""
        endings = {_ending(sentence) for sentence in passages.sentences(text)}
        wanted = self.phrases.union(*(self.by_ending.get(ending, ()) for ending in endings))
        for phrase in sorted(wanted, key=len, reverse=True):
            while places := passages.find(phrase, text):
                text = _blotted(text, places)
        return _blotted(text, spans)


def _ending(sentence: str) -> str:
    return fold(sentence.rstrip(_EDGES)[-8 * _SENTENCE_CHARS :])[-_SENTENCE_CHARS:]


def _blotted(text: str, spans: Iterable[Span]) -> str:
    for start, end in spans:
        text = text[:start] + BLOT * len(text[start:end]) + text[end:]
    return text
