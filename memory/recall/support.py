"""The check that memory registers with the gate: may this run act, on these records and stores?"""

from collections.abc import Sequence
from functools import partial

from django.db.models import Exists, F, OuterRef
from django.utils import timezone

from agents.gate.decision import Verdict, deny
from agents.models import Run
from agents.runs import people, stores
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
    quarantines = Quarantines.for_run(run)
    denial = quarantines.denial_for(run) or _store_denial(quarantines, dependencies.places)
    if denial or not dependencies.support:
        return denial
    readable, may_show = namespaces.readable(run), partial(people.may_show, run)
    resolver = Resolver(quarantines, readable, Situation(timezone.now()), may_show=may_show)
    denials = (
        _support_denial(each)
        for answer in resolver.resolve(dependencies.support)
        for each in _to_check(resolver, answer)
    )
    return next(filter(None, denials), None)


def _to_check(resolver: Resolver, answer: Found | Withheld) -> list[Found | Withheld]:
    """Return the answers to check for one supporting record: usually just its own.

    A rebuilt summary is superseded when its original returns to use. Nothing corrected it, and it
    holds only its parents' words, so the parents are checked instead.
    """
    if not (isinstance(answer, Withheld) and answer.reason == "superseded"):
        return [answer]
    uncorrected = Record.objects.filter(id=OuterRef("record__rebuilt_from"), superseded_by="")
    parents = Citation.objects.filter(
        Exists(uncorrected), record=answer.id, record__superseded_by=F("record__rebuilt_from")
    )
    return resolver.resolve(list(parents.values_list("ref", flat=True))) or [answer]


def _store_denial(quarantines: Quarantines, places: Sequence[Place]) -> Verdict | None:
    """Deny a call that reads a quarantined store: it can send a draft that its run never saw."""
    for place in places if quarantines.binding else ():
        totals = stores.totals(quarantines.tenant_id, [place])
        reasons = {reason for total in totals for reason in quarantines.against(total)}
        if reasons == {UNVERIFIED}:
            return CHECK_PENDING
        if reasons:
            return deny(
                "store_quarantined",
                f"The tool reads the store {place.store}, which holds what came from quarantined "
                f"material. An admin must empty it first. {_GOES_ON}",
            )
    return None


def _support_denial(answer: Found | Withheld) -> Verdict | None:
    """Return a denial if this record cannot support an action, or else None."""
    if isinstance(answer, Withheld):
        if answer.reason == UNVERIFIED:
            return CHECK_PENDING
        if answer.reason == NOT_FOUND:  # the model wrote the id, so the reason must not repeat it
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
