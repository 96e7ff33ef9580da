"""The calls that wrote to the stores which a waiting call reads, for that call's card."""

from typing import Any

from agents import access, states
from agents.actors import Actor
from agents.gate.label import Label
from agents.models import Call
from agents.runs import stores
from agents.runs.places import places
from agents.tools import registry
from memory.evidence.values import values_of

_SEARCHED = 100  # the latest calls of the runs that wrote there
_LISTED = 20
_VALUES = 4  # of each call's arguments


def for_card(actor: Actor, call: Call, label: Label) -> dict[str, Any]:
    if not label.reads or call.state not in states.WAITING:
        return {}
    wanted = stores.read_by(call, label)
    sought = {key for place in wanted for key in place.read_keys()}
    labels = {tool.name: tool.effective_label for tool in registry.tools_of(call.tenant_id)}
    writers = access.calls(actor).filter(
        run__in=stores.writes_to(call.tenant_id, wanted).values("run"),
        tool__in=[name for name, each in labels.items() if set(each.writes) & set(label.reads)],
        dispatched_at__isnull=False,
    )
    latest = writers.select_related("run__agent", "run__user").order_by("-dispatched_at")
    searched, found = list(latest[:_SEARCHED]), []
    for other in searched:
        own = labels[other.tool]
        written = places(own.writes, own, other.run.user_id, other.arguments)
        if any(place.write_keys() & sought for place in written):
            values = values_of(other.arguments, own)
            found.append((other, values[:_VALUES], len(values[_VALUES:])))
    more = len(found) > _LISTED or len(searched) == _SEARCHED
    return {"stores": label.reads, "writes": found[:_LISTED], "more_writes": more}
