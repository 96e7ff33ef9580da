"""What a label file would change, and which of that would undo a change that someone made."""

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
    undoes: LabelVersion | None  # set if the field goes back to a value that it had before


def of_file(tenant_id: str, labels: Mapping[str, Label]) -> list[Difference]:
    """One for each field that differs. Those that undo a change come first."""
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
    """The latest version that moved `field` away from its value in `label`."""
    for (row, _), (_, before) in pairwise(history):
        if getattr(before, field) == getattr(label, field):
            return row
    return None
