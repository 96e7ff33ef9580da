"""Telling agents of erased text in the state that they keep themselves, such as checkpoints."""

from django.db.models import Exists, OuterRef

from agents.db.bulk import Among
from agents.models import Exposure, Run
from agents.runs import marks
from agents.runs.exposures import exposed
from memory.erasure.reach import Reach
from memory.models import Snapshot

MARK = "pratique:erased"


def flag(reach: Reach) -> None:
    """Mark each run that has saved a state and was shown the text. Hold the tenant's lock."""
    texts = [*reach.sources, *reach.records, *reach.copies_of("src"), *reach.copies_of("mem")]
    shown = Exposure.objects.filter(Among(texts, "ref"), indirect=False)
    # Exposures also pass through stores, to users who never got the words.
    runs = exposed(Run, shown).filter(user__in=shown.values("run__user"))
    saved = Exists(Snapshot.objects.filter(run=OuterRef("id")))
    marks.put(runs.filter(saved).only("lock"), {MARK: "yes"})
