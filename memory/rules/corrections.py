"""Deciding whether a new record replaces, disputes, repeats or loses to the stored ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from memory.rules import verdicts
from memory.rules.attributes import plain
from memory.rules.authority import USER, rank
from memory.rules.terms import Terms
from memory.rules.verdicts import Verdict

FOREVER = datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Version:
    """The fields of a record that the rules of correction and applicability use."""

    id: str
    kind: str
    authority: str
    terms: Terms
    observed_at: datetime
    starts: datetime
    ends: datetime  # its own end, or its supersession if that comes first
    number: int = 1
    place: str = ""  # an observation's source URI, if real. Only that URI can correct it
    revision: str = ""  # the digest of the text that the URI served
    order: tuple[datetime, int] = (FOREVER, 0)  # when a fact's message came, and its offset in it
    supersedes: str = ""
    superseded_by: str = ""
    disputed: bool = False

    def overlaps(self, other: "Version") -> bool:
        return max(self.starts, other.starts) < min(self.ends, other.ends)


@dataclass(frozen=True)
class Placement:
    verdict: Verdict | None = None  # None: the admission's own verdict stands
    retires: Sequence[str] = ()
    disputes: Sequence[str] = ()
    repeats: str = ""  # the record that says this already
    beaten_by: str = ""  # the correction that won the race to replace the same record


def place(new: Version, named: Version | None, others: Sequence[Version]) -> Placement:
    """Place `new`, which corrects `named` if given. `others` are preferences on its attribute."""
    rivals = [each for each in others if each.terms.same_slot(new.terms) and each.overlaps(new)]
    if named is None:
        return _place_without_target(new, rivals)
    if rank(new.authority) < rank(named.authority):
        return Placement(verdicts.WEAKER_SOURCE)
    if new.kind != named.kind or not new.terms.within(named.terms):
        return Placement(verdicts.OTHER_CLAIM)
    if named.superseded_by:
        return Placement(beaten_by=named.superseded_by)
    if new.kind == "preference":
        return _corrected_preference(new, named, rivals)
    if new.kind == "observation" and new.authority == named.authority == USER:
        if (new.observed_at, new.order) <= (named.observed_at, named.order):
            return Placement(verdicts.STALE_EVIDENCE)
        return Placement(verdicts.CORRECTED, retires=[named.id])
    # Fetching an unchanged page again is not newer evidence.
    unchanged = new.revision and (new.place, new.revision) == (named.place, named.revision)
    if unchanged or new.observed_at <= named.observed_at:
        return Placement(verdicts.STALE_EVIDENCE)
    # One page has no authority over what another says.
    same_author = new.kind != "observation" or (new.place and new.place == named.place)
    if new.authority == named.authority and not same_author:
        return Placement(verdicts.DISPUTED, disputes=[named.id])
    return Placement(verdicts.CORRECTED, retires=[named.id])


def place_confirmed(new: Version, named: Version | None, others: Sequence[Version]) -> Placement:
    """Like `place`, but a preference that the user confirmed replaces what it would dispute."""
    placement = place(new, named, others)
    if new.kind == "preference" and placement.disputes:
        return Placement(verdicts.CORRECTED, retires=placement.disputes)
    return placement


def _place_without_target(new: Version, rivals: list[Version]) -> Placement:
    agreeing = [each for each in rivals if plain(each.terms.value) == plain(new.terms.value)]
    covering = [each for each in agreeing if each.starts <= new.starts and each.ends >= new.ends]
    if covering and (len(agreeing) == len(rivals) or covering[0].disputed):
        return Placement(verdicts.DUPLICATE, repeats=covering[0].id)
    # "Daily until Friday" is narrower than a standing "weekly", and no contradiction of it.
    opposed = [each for each in rivals if each not in agreeing and each.ends <= new.ends]
    if opposed:
        return Placement(verdicts.DISPUTED, disputes=[each.id for each in opposed])
    return Placement(verdicts.NARROWER if len(agreeing) < len(rivals) else None)


def _corrected_preference(new: Version, named: Version, rivals: list[Version]) -> Placement:
    whole = new.terms.same_slot(named.terms) and new.ends >= named.ends
    if not whole:
        elsewhere = not new.terms.same_slot(named.terms)
        if first := [each for each in rivals if elsewhere or each.supersedes == named.id]:
            return Placement(beaten_by=first[0].id)
    # One message can say both "weekly" and "monthly from March", or "monthly for Cedar".
    same_message_will_do = not whole or new.terms.valid_from is not None
    if any(each.observed_at > new.observed_at for each in [named, *rivals]) or (
        named.observed_at == new.observed_at and not (same_message_will_do or named.disputed)
    ):
        return Placement(verdicts.STALE_EVIDENCE)
    outlasted = [each.id for each in rivals if each.ends <= new.ends]
    if not whole:
        return Placement(verdicts.NARROWER, retires=outlasted)
    return Placement(verdicts.CORRECTED, retires=list(dict.fromkeys([named.id, *outlasted])))
