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
    bases: tuple[str, ...] = ()  # the records beneath those that are not summaries
    origin: str = ""  # the base whose own words these are. Empty for a paraphrase
    notes: tuple[str, ...] = ()  # what has since become of its bases. Worked out at each read

    def stored(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "notes"}

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> Self:
        lists = {name: tuple(stored[name]) for name in ("caveats", "parents", "bases")}
        return cls(stored["text"], stored["authority"], origin=stored["origin"], **lists)

    @cached_property
    def wordings(self) -> tuple[str, str]:
        """What counts as this claim unchanged: its text, alone or as a recall shows it."""
        return fold(self.text), fold(self.line())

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
        id: [each for each in theirs if wanted in each.wordings] for id, theirs in parents.items()
    }
    # Of a parent that it does not repeat, the claim may draw on any part.
    drawn_on = [each for id, theirs in parents.items() for each in same[id] or theirs]
    caveats = _once(caveat for each in drawn_on for caveat in each.caveats)
    bases = _once(base for each in drawn_on for base in each.bases)
    if repeated := list(chain(*same.values())):
        kept = max(repeated, key=lambda each: rank(each.authority))
        return replace(kept, caveats=caveats, parents=tuple(parents), bases=bases, notes=())
    part = text.strip().rstrip(".!\u3002")
    folded = fold(part)
    holders = _once(each.text for each in drawn_on if folded in each.wordings[0])
    uncut = (sentence for holder in holders for sentence in _cut_from(part, holder))
    return Claim(text.strip(), NONE, _once([*caveats, *uncut]), tuple(parents), bases)


def weakest(claims: Iterable[Claim]) -> str:
    return min((claim.authority for claim in claims), key=rank)


def _cut_from(part: str, parent: str) -> Iterable[str]:
    """The parent's sentences that `part` is only a part of, in whatever language."""
    for place in passages.find(part, parent)[:1]:
        (start, end), _ = passages.widen(place, parent)
        for sentence in passages.sentences(parent[start:end]):
            if fold(sentence).rstrip(".!\u3002") not in fold(part):
                yield sentence


def _once(items: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(items))
