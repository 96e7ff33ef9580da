"""What a user is shown of their own memory. No model reads it, so it is no exposure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from django.utils import timezone

from agents.gate.audience import Audience
from memory import versions
from memory.eligibility.quarantines import Quarantines
from memory.models import Record
from memory.recall.resolver import Found, Resolver
from memory.rules.applicability import Situation
from memory.rules.corrections import FOREVER


@dataclass(frozen=True)
class Shown:
    record: Record
    replaces: list[str]  # of a held record: the fact's text, or the preference's values


def shown(
    records: Sequence[Record], quarantines: Quarantines, may_show: Callable[[Audience], bool]
) -> list[Shown]:
    """Return those records that the user may be shown. Hold the tenant's lock."""
    blocked = quarantines.blocked([record.id for record in records])
    records = [each for each in records if each.id not in blocked and may_show(each.audience)]
    held = [each for each in records if each.state == Record.State.HELD]
    spaces, now = {each.namespace_id for each in held}, Situation(timezone.now())
    named = Resolver(quarantines, spaces, now, may_show=may_show).resolve(
        [each.supersedes for each in held if each.supersedes]
    )
    texts = {each.record.id: each.record.text for each in named if isinstance(each, Found)}

    def replaces(record: Record) -> list[str]:
        if record.state != Record.State.HELD:
            return []
        if record.kind != Record.Kind.PREFERENCE:
            return [texts[record.supersedes]] if record.supersedes in texts else []
        terms = versions.terms_of(record)
        others = versions.preferences(quarantines, record.namespace_id, [record.attribute])
        standing = [each.terms for each in others if each.ends == FOREVER]
        return [each.value for each in standing if each.same_slot(terms)]

    return [Shown(record, replaces(record)) for record in records]
