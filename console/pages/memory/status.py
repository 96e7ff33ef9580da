"""Whether a record is in use, and why, in words for a person."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.utils import timezone

from agents.actors import Actor
from console.pages.memory.privacy import private_among
from memory import versions
from memory.eligibility.quarantines import NEEDS_REVALIDATION, QUARANTINED, UNVERIFIED, Quarantines
from memory.models import Record
from memory.rules.applicability import Situation, inapplicable


@dataclass(frozen=True)
class Status:
    words: str
    style: str
    why: str
    quarantined: bool = False  # its text is shown on the record's own page, and on no other


IN_USE = Status("In use", "quiet", "Runs that may read its namespace can recall it.")
DISPUTED = Status(
    "Disputed", "warn", "It is recalled with a warning, and cannot justify an action until settled."
)
_WITHHELD = {
    QUARANTINED: Status(
        "Quarantined", "danger", "A quarantine names it. No run can recall it.", quarantined=True
    ),
    NEEDS_REVALIDATION: Status(
        "Needs revalidation",
        "danger",
        "It came from something that is quarantined. No run can recall it.",
        quarantined=True,
    ),
    UNVERIFIED: Status(
        "Being traced",
        "danger",
        "A quarantine may reach it. It is withheld until the workers have finished tracing.",
        quarantined=True,
    ),
    "held": Status("Held", "pending", "No run can recall it until a person has decided."),
    "rejected": Status("Rejected", "", "It was held, and a person turned it down."),
    "erased": Status("Erased", "", "Its text is gone. Its place in the lineage is kept."),
    "superseded": Status("Superseded", "", "Another record has replaced it."),
    "expired": Status("Expired", "", "Its period of validity is over."),
    "not_yet_in_effect": Status(
        "Not yet in effect", "pending", "It is valid only from a later date."
    ),
    "overridden": Status("Overridden", "", "Another preference always takes precedence."),
}


@dataclass(frozen=True)
class Row:
    record: Record
    status: Status
    private: bool  # the reader may not see its text


def status_of(record: Record, withheld: str | None) -> Status:
    """Return a record's status. `withheld` is the reason why recall leaves it out, if any."""
    if withheld:
        return _WITHHELD["erased" if record.state == Record.State.ERASED else withheld]
    return DISPUTED if record.dispute_id else IN_USE


def rows(actor: Actor, records: Sequence[Record]) -> list[Row]:
    ids = [record.id for record in records]
    blocked, private = Quarantines.of(actor.tenant_id).blocked(ids), private_among(actor, ids)
    now = Situation(timezone.now())

    def withheld(record: Record) -> str | None:
        if record.state != Record.State.ACTIVE:
            return record.state
        return inapplicable(versions.version_of(record), now)

    return [
        Row(each, status_of(each, blocked.get(each.id) or withheld(each)), each.id in private)
        for each in records
    ]
