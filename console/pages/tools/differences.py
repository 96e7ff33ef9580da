"""What importing a policy file would change, and which changes would undo someone's edit."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise

from django.db.models import F

from agents.gate.label import Label
from agents.models import LabelVersion
from agents.policy.changes import Change
from agents.policy.importing import Preview


@dataclass(frozen=True)
class Difference:
    change: Change
    # Each changed field's line, with the edit of a label that it would reverse, if any.
    fields: list[tuple[str, LabelVersion | None]]

    @property
    def undone(self) -> int:
        return sum(undoes is not None for _, undoes in self.fields)


def of_preview(preview: Preview, tenant_id: str) -> list[Difference]:
    """Return a difference for each change, with those that undo an edit first."""
    versions = LabelVersion.objects.filter(
        tenant_id=tenant_id, tool__name__in=preview.changed("tools")
    )
    histories: dict[str, list[tuple[LabelVersion, Label]]] = defaultdict(list)
    for row in versions.annotate(name=F("tool__name")).defer("definition").order_by("-version"):
        histories[row.name].append((row, Label.parse(row.fields)))

    def undoes(change: Change, field: str) -> LabelVersion | None:
        if change.section != "tools":
            return None
        return _undone(histories[change.name], field, preview.after.tools[change.name])

    found = [
        Difference(each, [(line, undoes(each, field)) for field, line in each.details.items()])
        for each in preview.changes
    ]
    return sorted(found, key=lambda each: not each.undone)


def _undone(
    history: list[tuple[LabelVersion, Label]], field: str, label: Label
) -> LabelVersion | None:
    """Return the latest version whose change to `field` would be reversed, even for one item."""
    values = [(row, getattr(each, field)) for row, each in history]  # the present one first
    new = getattr(label, field)
    for (row, after), (_, before) in pairwise(values):
        if before == new:
            return row
        if isinstance(new, tuple | Mapping):
            changed_then, changed_by_file = _moved(before, after), _moved(values[0][1], new)
            if changed_then & changed_by_file:
                return row
    return None


def _moved(one: Iterable[object] | None, other: Iterable[object] | None) -> set[str]:
    """Return the items that only one of two lists has. A row cannot be hashed, but its text can."""
    return {*map(repr, one or ())} ^ {*map(repr, other or ())}
