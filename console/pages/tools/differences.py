"""What importing a label file would change, and which changes would undo someone's edit."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

from agents.gate.label import Label
from agents.models import LabelVersion, Tool
from agents.tools import registry
from console.pages.tools import wording


@dataclass(frozen=True)
class Difference:
    tool: Tool
    change: str
    undoes: LabelVersion | None  # set if the field, or an item of it, goes back to what it was


def of_file(tenant_id: str, labels: Mapping[str, Label]) -> list[Difference]:
    """Return a difference for each changed field, with those that undo an edit first."""
    tools = registry.look_up(tenant_id, labels)
    changed = [tools[name] for name in sorted(labels) if tools[name].label != labels[name]]
    histories = defaultdict(list)
    for row in LabelVersion.objects.filter(tool__in=[t.id for t in changed]).order_by("-version"):
        histories[row.tool_id].append((row, Label.parse(row.fields)))
    found = [
        Difference(tool, change, _undone(histories[tool.id], field, labels[tool.name]))
        for tool in changed
        for field, change in wording.label_changes(tool.label, labels[tool.name]).items()
    ]
    return sorted(found, key=lambda each: each.undoes is None)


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
            changed_then, changed_by_file = {*before} ^ {*after}, {*values[0][1]} ^ {*new}
            if changed_then & changed_by_file:
                return row
    return None
