"""Finding the earlier calls that a call's prerequisites ask for, with one query for each."""

from typing import Any

from django.db.models import QuerySet

from agents.db.compiled import compiled
from agents.gate.decision import Verdict
from agents.gate.label import Label
from agents.gate.limits import Earlier
from agents.gate.paths import UNREADABLE
from agents.models import Call, Run, Success
from agents.runs import preconditions
from agents.tools import successes


def earlier_calls(call: Call, label: Label) -> tuple[list[Earlier], Verdict | None]:
    """Return the calls that count, newest first, and a passing denial if that is not yet known.

    If the newest match was withheld or is under quarantine, no older call stands in for it.
    """
    keys = filter(None, {successes.key_for(call, needed) for needed in label.requires})
    found = sorted({row[0]: row for key in keys for row in _newest(key)}.values(), reverse=True)
    read = {needed.tool for needed in label.requires if needed.result}
    earlier, void = [], set()
    for _, run_id, tool, arguments, echoes, source, text, kept, masked, withheld, cut in found:
        # The call's own run is checked with its preconditions.
        denial = None if run_id == call.run_id else preconditions.check(_run(run_id)[0])
        if denial and denial.transient:
            return [], denial
        if denial or withheld:
            void.add(tool)
        output = UNREADABLE
        if tool in read:
            output = successes.output_of(text, kept, altered=cut or source in echoes, masked=masked)
        earlier.append(Earlier(tool, arguments, output))
    return [each for each in earlier if each.tool not in void], None


@compiled
def _newest(key: str) -> QuerySet[Success, Any]:
    rows = Success.objects.filter(key=key, call__state="succeeded").order_by("-call_id")
    return rows.values_list(
        *("call", "call__run", "call__tool", "call__arguments", "call__echoes", "call__result"),
        *("call__result__text", "call__result__digest", "call__result__masked"),
        *("call__result__withheld", "call__result__truncated"),
    )[:1]


@compiled
def _run(id: str) -> QuerySet[Run]:
    return Run.objects.filter(id=id)
