"""Whether a record is in use, and why, in words for a person."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.utils import timezone

from memory import versions
from memory.eligibility.quarantines import NEEDS_REVALIDATION, QUARANTINED, UNVERIFIED, Quarantines
from memory.models import Record
from memory.rules.applicability import Situation, inapplicable


@dataclass(frozen=True)
class Standing:
    words: str
    style: str
    why: str
    sealed: bool = False  # its text is shown on the record's own page, and on no other


IN_USE = Standing("In use", "quiet", "Runs that may read its namespace can recall it.")
DISPUTED = Standing(
    "Disputed", "warn", "It is recalled with a warning, and supports no action until settled."
)
_WITHHELD = {
    QUARANTINED: Standing(
        "Quarantined", "danger", "A quarantine names it. No run can recall it.", sealed=True
    ),
    NEEDS_REVALIDATION: Standing(
        "Needs revalidation",
        "danger",
        "It came from something that is quarantined. No run can recall it.",
        sealed=True,
    ),
    UNVERIFIED: Standing(
        "Being traced",
        "danger",
        "A quarantine may reach it. It is withheld until the workers have finished tracing.",
        sealed=True,
    ),
    "held": Standing("Held", "pending", "No run can recall it until a person has decided."),
    "rejected": Standing("Rejected", "", "It was held, and a person turned it down."),
    "erased": Standing("Erased", "", "Its text is gone. Its place in the lineage is kept."),
    "superseded": Standing("Superseded", "", "Another record has replaced it."),
    "expired": Standing("Expired", "", "Its period is over."),
    "not_yet_in_effect": Standing("Not yet in effect", "pending", "Its period has not begun."),
    "overridden": Standing("Overridden", "", "Another preference wins wherever this one holds."),
}


@dataclass(frozen=True)
class Row:
    record: Record
    standing: Standing


def standing_of(record: Record, withheld: str | None) -> Standing:
    """`withheld` is the resolver's reason, if it has one."""
    if withheld:
        return _WITHHELD["erased" if record.state == Record.State.ERASED else withheld]
    return DISPUTED if record.dispute_id else IN_USE


def rows(quarantines: Quarantines, records: Sequence[Record]) -> list[Row]:
    blocked = quarantines.blocked([record.id for record in records])
    now = Situation(timezone.now())

    def withheld(record: Record) -> str | None:
        if record.state != Record.State.ACTIVE:
            return record.state
        return inapplicable(versions.version_of(record), now)

    return [
        Row(each, standing_of(each, blocked.get(each.id) or withheld(each))) for each in records
    ]
