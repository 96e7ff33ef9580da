"""Turning ids into the records that a reader may use. Hold the tenant's lock."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from django.db.models import QuerySet

from agents.db.compiled import compiled
from agents.gate.audience import Audience
from memory import versions
from memory.eligibility.quarantines import Quarantines
from memory.models import Record
from memory.recall import successors
from memory.rules import claims as claim_rules
from memory.rules.applicability import Situation, inapplicable
from memory.rules.authority import NONE
from memory.rules.claims import Claim
from memory.rules.corrections import Version

NOT_FOUND = "not_found"  # also for a record that this reader may not know of
OUTSIDE_AUDIENCE = "outside_audience"  # the reader's user may not learn it
UNTRUSTED = "untrusted"  # the reader asked for trusted records only
DISPUTED = "It is in an open dispute, and supports no action until that is settled."
RESTS_ON_DISPUTED = "It rests on a record that is in an open dispute."
RESTS_ON_LAPSED = "It rests on a record that no longer applies. Recall the current one."


@dataclass(frozen=True)
class Withheld:
    id: str
    reason: str
    record: Record | None = field(default=None, compare=False, repr=False)  # never for a reader


@dataclass(frozen=True)
class Found:
    """A usable record. A summary's claims reflect later disputes and corrections of its bases."""

    record: Record
    claims: Sequence[Claim]
    disputes: Sequence[str]

    @property
    def authority(self) -> str:
        return claim_rules.weakest(self.claims)

    @property
    def text(self) -> str:
        return "\n".join(claim.line() for claim in self.claims)


@dataclass(frozen=True)
class Resolver:
    quarantines: Quarantines
    namespaces: Collection[str]
    situation: Situation
    trusted_only: bool = False
    may_show: Callable[[Audience], bool] = lambda _: True  # for a run, `people.may_show`

    def resolve(self, ids: Sequence[str]) -> list[Found | Withheld]:
        """Return one answer for each id, in the same order."""
        rows = _records(ids) if ids else ()
        records = {each.id: each for each in rows if each.namespace_id in self.namespaces}
        blocked = self.quarantines.blocked(records)
        reasons = {
            id: blocked.get(id) or (None if record.state == Record.State.ACTIVE else record.state)
            for id, record in records.items()
        }
        eligible = [record for id, record in records.items() if not reasons[id]]
        bases = _bases(eligible)
        rivals = self._preferences([*eligible, *bases.values()])

        def lapse(record: Record) -> str | None:
            others = rivals.get(record.namespace_id, ())
            return inapplicable(versions.version_of(record), self.situation, others)

        lapsed = {id for id, base in bases.items() if lapse(base)}
        answers: dict[str, Found | Withheld] = {}
        for id, record in records.items():
            untrusted = UNTRUSTED if self.trusted_only and record.taints else None
            outside = None if self.may_show(record.audience) else OUTSIDE_AUDIENCE
            reason = reasons[id] or outside or lapse(record) or untrusted
            answers[id] = Withheld(id, reason, record) if reason else _found(record, bases, lapsed)
        return [answers.get(id) or Withheld(id, NOT_FOUND) for id in ids]

    def with_successors(self, ids: Sequence[str]) -> list[Found | Withheld]:
        """Like `resolve`, but each superseded record is followed by the one that stands for it."""
        answers = self.resolve(ids)
        withheld = (each for each in answers if isinstance(each, Withheld))
        if not (old := [each.id for each in withheld if each.reason == "superseded"]):
            return answers
        current = successors.at(self.situation.at, old)
        wanted = list(set(current.values()))
        later = dict(zip(wanted, self.resolve(wanted), strict=True))
        return [
            each
            for id, answer in zip(ids, answers, strict=True)
            for each in ([answer, later[current[id]]] if id in current else [answer])
        ]

    def _preferences(self, records: list[Record]) -> dict[str, list[Version]]:
        wanted: dict[str, set[str]] = {}
        for record in records:
            if record.kind == Record.Kind.PREFERENCE:
                wanted.setdefault(record.namespace_id, set()).add(record.attribute)
        return {id: versions.preferences(self.quarantines, id, wanted[id]) for id in wanted}


@compiled
def _records(ids: Sequence[str]) -> QuerySet[Record]:
    return Record.objects.filter(id__in=ids)


def _bases(records: list[Record]) -> dict[str, Record]:
    ids = {base for record in records for claim in record.claims for base in claim["bases"]}
    return Record.objects.defer("text", "detail", "caveats", "roots").in_bulk(ids) if ids else {}


def _found(record: Record, bases: dict[str, Record], lapsed: set[str]) -> Found:
    claims, disputes = [], [record.dispute_id]
    for claim in versions.claims_of(record):
        beneath = [bases[id] for id in claim.bases if id != record.id]
        disputes += [base.dispute_id for base in beneath]
        notes = [DISPUTED] if record.dispute_id else []
        notes += [RESTS_ON_DISPUTED] if any(base.dispute_id for base in beneath) else []
        notes += [RESTS_ON_LAPSED] if lapsed.intersection(claim.bases) else []
        authority = NONE if claim.origin in lapsed else claim.authority
        claims.append(replace(claim, authority=authority, notes=tuple(notes)))
    return Found(record, claims, [id for id in dict.fromkeys(disputes) if id])
