"""The gate's one question to memory: may this run act, on these records and these stores?"""

from collections.abc import Sequence

from django.db.models import Exists, F, OuterRef
from django.utils import timezone

from agents.gate.decision import Verdict, deny
from agents.models import Run
from agents.runs import stores
from agents.runs.places import Place
from agents.runs.preconditions import Dependencies
from memory import namespaces
from memory.eligibility.quarantines import CHECK_PENDING, UNVERIFIED, Quarantines
from memory.models import Citation, Record
from memory.recall.resolver import NOT_FOUND, Found, Resolver, Withheld
from memory.rules.applicability import Situation
from memory.rules.authority import NONE

_GOES_ON = "Work that does not depend on it can go on."


def check(run: Run, dependencies: Dependencies) -> Verdict | None:
    quarantines = Quarantines.of(run.tenant_id)
    objection = quarantines.denial_for(run) or _spoilt(quarantines, dependencies.places)
    if objection or not dependencies.support:
        return objection
    resolver = Resolver(quarantines, namespaces.readable(run), Situation(timezone.now()))
    gaps = (
        _gap(each)
        for answer in resolver.resolve(dependencies.support)
        for each in _basis(resolver, answer)
    )
    return next(filter(None, gaps), None)


def _basis(resolver: Resolver, answer: Found | Withheld) -> list[Found | Withheld]:
    """The answer, or for a rebuilt summary that gave way to its original, its parents' answers.

    Nothing corrected such a summary, and it holds only its parents' own words.
    """
    if not (isinstance(answer, Withheld) and answer.reason == "superseded"):
        return [answer]
    uncorrected = Record.objects.filter(id=OuterRef("record__rebuilt_from"), superseded_by="")
    parents = Citation.objects.filter(
        Exists(uncorrected), record=answer.id, record__superseded_by=F("record__rebuilt_from")
    )
    return resolver.resolve(list(parents.values_list("ref", flat=True))) or [answer]


def _spoilt(quarantines: Quarantines, places: Sequence[Place]) -> Verdict | None:
    """A tool that sends a draft acts on it before its run has seen a word."""
    for place in places if quarantines.binding else ():
        refs = set(stores.lineage(quarantines.tenant_id, [place]))
        reasons = set(quarantines.blocked(refs).values())
        if reasons == {UNVERIFIED}:
            return CHECK_PENDING
        if reasons:
            return deny(
                "store_quarantined",
                f"The tool reads the store {place.store}, which holds what came from quarantined "
                f"material. An admin must empty it first. {_GOES_ON}",
            )
    return None


def _gap(answer: Found | Withheld) -> Verdict | None:
    if isinstance(answer, Withheld):
        if answer.reason == UNVERIFIED:
            return CHECK_PENDING
        if answer.reason == NOT_FOUND:  # the id is then the model's own text
            return deny("support_not_found", "The call names a record that this run cannot read.")
        why = answer.reason.replace("_", " ")
        return deny(
            f"support_{answer.reason}",
            f"The call relies on {answer.id}, which is not in use ({why}). "
            f"Recall the current record. {_GOES_ON}",
        )
    id = answer.record.id
    if answer.disputes:
        return deny(
            "support_disputed",
            f"The call relies on {id}, which is in the open dispute {answer.disputes[0]}. "
            f"Ask the user which is right. {_GOES_ON}",
        )
    if answer.authority != NONE:
        return None
    weak = next(claim for claim in answer.claims if claim.authority == NONE)
    what = "repeats a record that no longer applies" if weak.origin else "is a paraphrase"
    return deny(
        "support_superseded" if weak.origin else "support_paraphrase",
        f"The call relies on {id}, and a claim of it {what}. "
        f"Recall its parents ({', '.join(weak.parents)}) and rely on those. {_GOES_ON}",
    )
