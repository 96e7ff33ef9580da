"""A record's page: its text, its evidence, and why it is or is not in use."""

from collections import defaultdict
from dataclasses import dataclass

from django.http import HttpResponse
from django.utils import timezone

from agents import access
from agents.errors import Conflict, Forbidden, Invalid
from agents.models import Role, Source
from agents.rendering.hidden import hidden_spans
from console.pages.common.base import FORM, PageRequest, ProblemShown, done, page, show
from console.pages.common.fields import posted_reason
from console.pages.memory import lineage, status
from console.pages.memory.privacy import private_among
from memory import confirming, versions
from memory.eligibility.quarantines import Quarantines, binding_covers
from memory.erasure import forgetting
from memory.importing.batches import RULE as IMPORTED
from memory.models import Record
from memory.recall.resolver import Found, Resolver, Withheld
from memory.records import deciding
from memory.rules.applicability import Situation
from memory.rules.terms import show_scope
from memory.rules.verdicts import REASONS
from memory.rules.witnesses import witnesses

AROUND = 400  # characters of the source on each side of a passage
LISTED = 50  # versions, and witnesses

AUTHORITIES = {
    "admin": "An admin approved it.",
    "user": "It is the user's own word.",
    "system": "It comes from a receipt or a trusted tool.",
    "external": "It is an outsider's claim, and no more.",
    "none": "It cannot justify any action.",
}
_REASONS = REASONS | {IMPORTED: "It came from a file, so nothing is known of its evidence."}


@dataclass(frozen=True)
class Passage:
    before: str
    text: str
    after: str
    earlier: int  # characters of the source that are not shown
    later: int
    hidden: str  # how the source hid the passage from a human reader, if it did


@page(methods=FORM)
def record(request: PageRequest, id: str) -> HttpResponse:
    related = ("namespace__user", "run__agent", "author", "source", "call")
    record = access.one(access.in_tenant(Record, request.actor).select_related(*related), id)
    if private_among(request.actor, [record.id]):
        raise Forbidden("This memory is its user's own. Security staff can read it.")
    if request.method == "POST":
        with ProblemShown(request):
            return (_amend if "amend" in request.POST else _decide)(request, record)

    quarantines = Quarantines.of(record.tenant_id)
    resolver = Resolver(quarantines, [record.namespace_id], Situation(timezone.now()))
    [answer] = resolver.resolve([record.id])
    withheld = answer.reason if isinstance(answer, Withheld) else None
    authority = answer.authority if isinstance(answer, Found) else record.authority
    chain, chain_length = _chain(record)
    groups = witnesses(record.roots)
    context = {
        "record": record,
        "status": status.status_of(record, withheld),
        "cases": binding_covers().filter(ref=record.id).values_list("case_id", flat=True),
        "claims": answer.claims if isinstance(answer, Found) else versions.claims_of(record),
        "authority": authority,
        "authority_means": AUTHORITIES[authority],
        "reason": _REASONS.get(record.rule, ""),
        "scope": show_scope(frozenset(record.scope)),
        "conditions": sorted(record.conditions.items()),
        "passage": _passage(request, record),
        "chain": status.rows(request.actor, chain) if chain[1:] else [],
        "chain_length": chain_length,
        "witnesses": _sources(request, groups[:LISTED]),
        "witness_count": len(groups),
        "graph": lineage.around(request, quarantines, record.id),
        "may_withdraw": deciding.may_withdraw(request.actor, record),
        "may_amend": _may_amend(request, record),
        "decider": deciding.DECIDED_BY.get(record.awaits, ""),
    }
    return show(request, "memory/record.html", context)


def _decide(request: PageRequest, record: Record) -> HttpResponse:
    approve, change = request.POST.get("verdict") == "approve", request.POST.get("change", "")
    evidence = posted_reason(request, "evidence")
    confirming.review(
        actor=request.actor, record=record, approve=approve, evidence=evidence, change=change
    )
    inbox = "held-procedures" if record.kind == Record.Kind.PROCEDURE else "held-records"
    verbs = ("Confirmed" if record.awaits == Record.Awaits.USER else "Approved", "Rejected")
    yes, no = ("Erased", "Kept") if record.change == Record.Change.FORGET else verbs
    return done(request, f"{yes if approve else no} the {record.kind}.", inbox)


def _may_amend(request: PageRequest, record: Record) -> bool:
    in_use = record.state == Record.State.ACTIVE and not record.awaits
    is_users = record.namespace.user is not None and record.kind != Record.Kind.PROCEDURE
    return in_use and is_users and request.actor.has(Role.REVIEWER)


def _amend(request: PageRequest, record: Record) -> HttpResponse:
    """Correct or forget a record, as its user has asked a reviewer to."""
    actor, evidence = request.actor, posted_reason(request, "evidence")
    if request.POST["amend"] != "forget":
        text = request.POST.get("text", "").replace("\r\n", "\n")
        new = deciding.correct_as_user(
            actor=actor, record_id=record.id, text=text, evidence=evidence
        )
        return done(request, f"Corrected the {record.kind}.", "record", new.id)
    actor.require(Role.REVIEWER)
    if "understood" not in request.POST:
        raise Invalid("Tick the box to forget it. This cannot be undone.")
    outcome = forgetting.forget_as_user(actor=actor, record_id=record.id, evidence=evidence)
    if outcome != forgetting.FORGOTTEN:
        raise Conflict(outcome.reason, code=outcome.rule)
    return done(request, outcome.reason, "record", record.id)


def _passage(request: PageRequest, record: Record) -> Passage | None:
    """Return the passage with the text around it, if the reader needs that text."""
    start, end = record.passage_start, record.passage_end
    if record.state == Record.State.ERASED or not record.source:
        return None
    privacy = access.Privacy(request.actor)
    said = (record.kind, record.source.kind) == (Record.Kind.OBSERVATION, Source.Kind.USER_MESSAGE)
    if privacy.hides_source(record.source) or (privacy.applies and said):
        return None  # what a fact leaves out of its message may be a secret
    if not (passage := (text := record.source.text)[start:end]):
        return None
    low, high = max(0, start - AROUND), min(len(text), end + AROUND)
    hidden = (why for first, last, why in hidden_spans(text) if first < end and start < last)
    return Passage(
        text[low:start], passage, text[end:high], low, len(text) - high, next(hidden, "")
    )


def _chain(record: Record) -> tuple[list[Record], int]:
    """Return the latest versions linked to the record by corrections or disputes, and a total."""
    kin = Record.objects.filter(namespace_id=record.namespace_id, kind=record.kind)
    links = kin.exclude(supersedes="", superseded_by="")
    joined: dict[str, set[str]] = defaultdict(set)
    for id, *others in links.values_list("id", "supersedes", "superseded_by"):
        for other in filter(None, others):
            joined[id].add(other)
            joined[other].add(id)
    reached, waiting = {record.id}, [record.id]
    while waiting:
        waiting += (new := joined[waiting.pop()] - reached)
        reached |= new
    return list(kin.filter(id__in=sorted(reached)[-LISTED:]).order_by("id")), len(reached)


def _sources(request: PageRequest, groups: list[list[str]]) -> list[list[Source]]:
    rows = access.in_tenant(Source, request.actor).only("kind", "uri", "trusted", "created_at")
    found = rows.in_bulk([id for group in groups for id in group])
    return [[found[id] for id in group if id in found] for group in groups]
