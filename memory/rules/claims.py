"""A summary's claims. Only a parent's claim, unchanged, keeps that parent's authority."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

from memory.rules import passages
from memory.rules.authority import NONE, rank
from memory.rules.passages import fold


@dataclass(frozen=True)
class Claim:
    text: str
    authority: str
    caveats: tuple[str, ...] = ()
    parents: tuple[str, ...] = ()  # the records that it cites
    bases: tuple[str, ...] = ()  # the records, other than summaries, that it finally rests on
    origin: str = ""  # the base record that it repeats word for word. Empty for a paraphrase
    notes: tuple[str, ...] = ()  # disputes and lapses of its bases. Worked out at each read

    def stored(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "notes"}

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> Self:
        lists = {name: tuple(stored[name]) for name in ("caveats", "parents", "bases")}
        return cls(stored["text"], stored["authority"], origin=stored["origin"], **lists)

    @cached_property
    def wordings(self) -> tuple[str, str]:
        """The two texts that count as this claim unchanged: without and with its caveats."""
        return fold(self.text), fold(self.line())

    def left_out(self) -> list[str]:
        said = fold(self.text)
        return [caveat for caveat in self.caveats if fold(caveat) not in said]

    def line(self) -> str:
        caveats = [*self.left_out(), *self.notes]
        return " ".join([self.text, *(f"[Caveat: {caveat}]" for caveat in caveats)])


def derive(text: str, parents: Mapping[str, Sequence[Claim]]) -> Claim:
    """Build the claim that `text` makes, given the claims of each record that it cites."""
    wanted = fold(text)
    same = {
        id: [each for each in theirs if wanted in each.wordings] for id, theirs in parents.items()
    }
    # If the text repeats no claim of a parent, it may draw on any of that parent's claims.
    used = [each for id, theirs in parents.items() for each in same[id] or theirs]
    caveats = _unique(caveat for each in used for caveat in each.caveats)
    bases = _unique(base for each in used for base in each.bases)
    if repeated := list(chain(*same.values())):
        kept = max(repeated, key=lambda each: rank(each.authority))
        return replace(kept, caveats=caveats, parents=tuple(parents), bases=bases, notes=())
    part = text.strip().rstrip(".!\u3002")
    folded = fold(part)
    holders = _unique(each.text for each in used if folded in each.wordings[0])
    uncut = (sentence for holder in holders for sentence in _enclosing_sentences(part, holder))
    return Claim(text.strip(), NONE, _unique([*caveats, *uncut]), tuple(parents), bases)


def weakest(claims: Iterable[Claim]) -> str:
    return min((claim.authority for claim in claims), key=rank)


def _enclosing_sentences(part: str, parent: str) -> Iterable[str]:
    """Yield the parent's sentences of which `part` is only a fragment, in any language."""
    for place in passages.find(part, parent)[:1]:
        (start, end), _ = passages.widen(place, parent)
        for sentence in passages.sentences(parent[start:end]):
            if fold(sentence).rstrip(".!\u3002") not in fold(part):
                yield sentence


def _unique(items: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(items))
