"""Recall: what a run is given from memory, and what that does to its context."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import islice

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents import audit, limits
from agents.actors import Actor
from agents.audiences import user_of
from agents.db.compiled import compiled
from agents.gate.context import Context, from_record
from agents.gate.decision import Verdict
from agents.models import Call, Role, Run
from agents.runs import context, people, preconditions
from agents.runs.context import Cause
from agents.runs.exposures import Entry, hand_off
from memory import namespaces
from memory.eligibility.quarantines import Quarantines
from memory.models import Record
from memory.recall.resolver import UNTRUSTED, Found, Resolver, Withheld
from memory.rules.applicability import Situation
from memory.rules.authority import rank
from memory.rules.terms import Fact, Scope
from memory.rules.witnesses import witnesses
from memory.search import query as search

_LARGEST_BATCH = 500


@dataclass(frozen=True)
class Ask:
    """A recall request: by `ids`, by `query`, or else the newest of `kinds` or an `attribute`."""

    query: str = ""
    ids: Sequence[str] = ()
    kinds: Sequence[str] = ()
    attribute: str = ""
    limit: int = 10
    trusted_only: bool = False
    as_of: datetime | None = None
    scope: Scope | None = None
    facts: Mapping[str, Fact] = field(default_factory=dict)


@dataclass(frozen=True)
class Candidates:
    namespaces: Mapping[str, str]  # id -> name
    ids: Iterable[str]  # best first


@dataclass
class Recalled:
    found: Found
    namespace: str
    witnesses: list[list[str]]
    detail: str = ""
    taints: bool = False


@dataclass(frozen=True)
class Recall:
    run: Run
    records: Sequence[Recalled] = ()
    withheld: Sequence[Withheld] = ()
    refusal: Verdict | None = None
    untrusted: int = 0  # matches that `trusted_only` kept back


def candidates(run: Run, ask: Ask) -> Candidates:
    """Find the ids to try. Call this before taking any lock, as a search may run a model."""
    readable = namespaces.readable(run)
    if ask.ids:
        return Candidates(readable, dict.fromkeys(ask.ids))

    def usable(ids: Collection[str]) -> dict[str, Record]:
        # With no lock, as this only orders the ids. `recall` resolves them again.
        answers = _resolver(run, ask, readable, Quarantines.of(run.tenant_id)).resolve(list(ids))
        return {each.record.id: each.record for each in answers if isinstance(each, Found)}

    if ask.query:
        return Candidates(readable, search.ranked(list(readable), ask.query, usable))
    rows = Record.objects.filter(namespace__in=readable, state=Record.State.ACTIVE)
    rows = rows.filter(kind__in=ask.kinds) if ask.kinds else rows
    if ask.attribute:
        rows = rows.filter(kind=Record.Kind.PREFERENCE, attribute=ask.attribute)
    newest = rows.order_by("-id").values_list("id", flat=True)
    return Candidates(readable, list(newest[: limits.RECALL_CANDIDATES]))


@transaction.atomic
def recall(*, actor: Actor, run: Run, ask: Ask, among: Candidates | None = None) -> Recall:
    """Recall records. Each is an exposure and narrows the audience, and an untrusted one taints."""
    actor.require(Role.AGENT)
    among = among or candidates(run, ask)
    run = context.lock(run)
    denial = preconditions.new_call_denial(run)
    quarantines = Quarantines.of(run.tenant_id)
    if denial:
        own = Record.objects.filter(id__in=ask.ids, namespace__in=among.namespaces)
        blocked = quarantines.blocked(list(own.values_list("id", flat=True)))
        withheld = [Withheld(id, blocked.get(id, denial.rule)) for id in ask.ids]
        return Recall(run, withheld=withheld, refusal=denial)
    resolver = _resolver(run, ask, among.namespaces, quarantines)
    found, withheld = _choose(resolver, iter(among.ids), ask)
    kept_back = _count_untrusted(found, withheld, ask)
    withheld = withheld[: limits.RECALL_RECORDS]
    roots = _roots(resolver, found)
    records = [
        Recalled(
            each,
            among.namespaces[each.record.namespace_id],
            witnesses(roots[_claim(each)]),
            taints=each.record.taints,
        )
        for each in found
    ]
    entries = [entry for each in records for entry in _add_detail(each, quarantines, ask)]
    entries += [Entry(each.record.id) for each in found]
    if records:
        untrusted = next((each.found.record.id for each in records if each.taints), "")
        texts = (context_of(run, each.found.record, among.namespaces) for each in records)
        gained = Context(tainted=bool(untrusted)).join(*texts)
        context.propagate(actor, run, gained, entries, why=(Cause.RECALL, untrusted))
    audit.record(
        actor,
        "memory.recalled",
        run.id,
        records=[each.record.id for each in found],
        withheld=len(withheld),
    )
    return Recall(run, records, withheld, untrusted=kept_back)


def nearest_facts(run: Run, fact: Record) -> list[str]:
    """Return the ids of the user's current facts that are most like this one. Hold no lock.

    Ids are no exposure. The run recalls them to read them.
    """
    own, query = [fact.namespace_id], f"{fact.text}\n{fact.about}"[: limits.QUERY_CHARS]
    ids = (id for id in search.ranked(own, query) if id != fact.id)
    if not (best := list(islice(ids, limits.NEAREST_FACTS * 4))):
        return []
    resolver = _resolver(run, Ask(), own, Quarantines.of(run.tenant_id))
    found = (each.record for each in resolver.with_successors(best) if isinstance(each, Found))
    facts = {each.claim: each.id for each in found if each.is_fact and each.claim != fact.claim}
    return list(facts.values())[: limits.NEAREST_FACTS]


def context_of(run: Run, record: Record, readable: Mapping[str, str]) -> Context:
    """Return what a run gains with a record's text, but for taint."""
    return from_record(user_of(run), record.audience, own=not readable[record.namespace_id])


def _resolver(run: Run, ask: Ask, readable: Collection[str], quarantines: Quarantines) -> Resolver:
    situation = Situation(ask.as_of or timezone.now(), ask.scope, ask.facts)
    may_show = partial(people.may_show, run)
    return Resolver(quarantines, readable, situation, ask.trusted_only, may_show)


def _choose(resolver: Resolver, ids: Iterator[str], ask: Ask) -> tuple[list[Found], list[Withheld]]:
    """Pick the first `limit` eligible claims. Withheld records and repeats do not count."""
    places: dict[object, Found] = {}
    withheld: dict[str, Withheld] = {}
    resolve = resolver.with_successors if ask.query and not ask.ids else resolver.resolve
    size = ask.limit
    while batch := list(islice(ids, size)):
        for answer in resolve(batch):
            if isinstance(answer, Withheld):
                withheld[answer.id] = answer
            elif _wanted(answer.record, ask):
                place = answer.record.id if ask.ids else answer.record.claim
                places[place] = max(places.get(place, answer), answer, key=_precedence)
            if len(places) == ask.limit and not ask.ids:
                return list(places.values()), list(withheld.values())
        size = min(size * 4, _LARGEST_BATCH)
    return list(places.values()), list(withheld.values())


def _count_untrusted(found: list[Found], withheld: list[Withheld], ask: Ask) -> int:
    """Count the further claims that the same recall would reach without `trusted_only`."""
    records = (each.record for each in withheld if each.record and each.reason == UNTRUSTED)
    claims = {record.claim for record in records if _wanted(record, ask)}
    return len(claims and claims - {each.record.claim for each in found})


def _wanted(record: Record, ask: Ask) -> bool:
    return record.kind in (ask.kinds or [record.kind]) and ask.attribute in ("", record.attribute)


def _precedence(found: Found) -> tuple[int, bool, bool, bool]:
    """Return the sort key that picks which of several records of one claim is returned."""
    record = found.record
    original, unlimited = record.kind != Record.Kind.SUMMARY, not record.audience.stated
    return rank(found.authority), not record.taints, original, unlimited


def _claim(found: Found) -> tuple[str, ...]:
    return found.authority, *found.record.claim


def _roots(resolver: Resolver, found: list[Found]) -> dict[tuple[str, ...], list[Sequence[str]]]:
    """Return each claim's root sources, including those of its other eligible records."""
    shown = {each.record.id for each in found}
    keys = {each.record.claim_key for each in found}
    ids = [id for id in _with_claims(keys, resolver.namespaces) if id not in shown] if keys else []
    roots: dict[tuple[str, ...], list[Sequence[str]]] = {}
    for each in (*found, *resolver.resolve(ids)):
        if isinstance(each, Found):
            roots.setdefault(_claim(each), []).extend(each.record.roots)
    return roots


@compiled
def _with_claims(keys: Collection[str], namespace_ids: Collection[str]) -> QuerySet[Record, str]:
    same = Record.objects.filter(claim_key__in=keys, namespace__in=namespace_ids)
    return same.values_list("id", flat=True)[:_LARGEST_BATCH]


def _add_detail(item: Recalled, quarantines: Quarantines, ask: Ask) -> list[Entry]:
    """Add an outcome's arguments and output if eligible. Return the exposures that they bring.

    The outcome itself stays in use whatever the call's run had read, but that text may repeat
    poison.
    """
    record = item.found.record
    if not (record.detail and record.call_id):
        return []
    call = Call.objects.select_related("run").get(id=record.call_id)
    if (ask.trusted_only and not call.output_trusted) or quarantines.against(call.run, call.run_id):
        return []
    item.detail, item.taints = record.detail, not call.output_trusted
    return [hand_off(call.run, record.id, indirect=True)]
