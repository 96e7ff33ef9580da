"""Telling agents of erased text in the state that they keep themselves, such as checkpoints.

An agent copies the texts of that state into snapshots, where an erasure blots them. It then asks
where the blots are, and blots its own state alike.
"""

import re
import uuid

from agents.db.bulk import Among
from agents.models import Run
from agents.runs import marks
from memory.erasure.phrase_rules import REDACTED
from memory.erasure.reach import Reach
from memory.models import Snapshot

MARK = "pratique:erased"
_BLOT = re.compile(f"{REDACTED}+")


def flag(reach: Reach) -> None:
    """Mark each run whose snapshots lose words, or go with their user. Hold the tenant's lock."""
    for ids, value in ((reach.copies_of("snp"), uuid.uuid4().hex), (reach.snapshots, "user")):
        runs = Run.objects.filter(id__in=Snapshot.objects.filter(Among(ids)).values("run"))
        marks.put(runs.only("lock"), {MARK: value})


def blots_in(run: Run) -> dict[str, list[tuple[int, int]]]:
    """Return, by its key, where each text in the states of a run's snapshots is blotted."""
    states = run.snapshots.filter(state__contains=REDACTED).values_list("state", flat=True)
    blots: dict[str, list[tuple[int, int]]] = {}
    for state in states.iterator(20):
        for key, text in state.items() if isinstance(state, dict) else ():
            if isinstance(text, str) and REDACTED in text:
                blots.setdefault(key, []).extend(each.span() for each in _BLOT.finditer(text))
    return blots
