"""A summary's claims. Only a parent's claim, unchanged, keeps that parent's authority."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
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
    bases: tuple[str, ...] = ()  # the records beneath those that are not summaries
    origin: str = ""  # the base whose own words these are. Empty for a paraphrase
    notes: tuple[str, ...] = ()  # what has since become of its bases. Worked out at each read

    def stored(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "notes"}

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> Self:
        lists = {name: tuple(stored[name]) for name in ("caveats", "parents", "bases")}
        return cls(stored["text"], stored["authority"], origin=stored["origin"], **lists)

    def left_out(self) -> list[str]:
        said = fold(self.text)
        return [caveat for caveat in self.caveats if fold(caveat) not in said]

    def line(self) -> str:
        caveats = [*self.left_out(), *self.notes]
        return " ".join([self.text, *(f"[Caveat: {caveat}]" for caveat in caveats)])


def derive(text: str, parents: Mapping[str, Sequence[Claim]]) -> Claim:
    """The claim that `text` makes, given the claims of each record that it cites."""
    wanted = fold(text)
    same = {
        id: [each for each in theirs if wanted in (fold(each.text), fold(each.line()))]
        for id, theirs in parents.items()
    }
    # Of a parent that it does not repeat, the claim may draw on any part.
    drawn_on = [each for id, theirs in parents.items() for each in same[id] or theirs]
    caveats = _once(caveat for each in drawn_on for caveat in each.caveats)
    bases = _once(base for each in drawn_on for base in each.bases)
    if repeated := list(chain(*same.values())):
        kept = max(repeated, key=lambda each: rank(each.authority))
        return replace(kept, caveats=caveats, parents=tuple(parents), bases=bases, notes=())
    uncut = (sentence for each in drawn_on for sentence in _cut_from(text, each.text))
    return Claim(text.strip(), NONE, _once([*caveats, *uncut]), tuple(parents), bases)


def weakest(claims: Iterable[Claim]) -> str:
    return min((claim.authority for claim in claims), key=rank)


def _cut_from(text: str, parent: str) -> Iterable[str]:
    """The parent's sentences that `text` is only a part of, in whatever language."""
    part = text.strip().rstrip(".!\u3002")
    for place in passages.find(part, parent)[:1]:
        (start, end), _ = passages.widen(place, parent)
        for sentence in passages.sentences(parent[start:end]):
            if fold(sentence).rstrip(".!\u3002") not in fold(part):
                yield sentence


def _once(items: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(items))
