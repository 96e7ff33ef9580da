"""Looking up the evidence that a proposal names. What the run may not use counts as not found."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial
from typing import Any

from django.utils import timezone

from agents import limits
from agents.masking import credentials
from agents.masking.arguments import masked
from agents.masking.echoes import as_stored
from agents.models import Call, Run, Source
from agents.runs import exposures, people, sources, unreported
from agents.text import strings
from agents.tools import registry
from memory import attributes, namespaces
from memory.eligibility.quarantines import Quarantines
from memory.models import Namespace, Record
from memory.recall import recalling
from memory.recall.resolver import Found, Resolver
from memory.records import locating, storing
from memory.rules import admission
from memory.rules.admission import Evidence, Parent
from memory.rules.applicability import Situation
from memory.rules.passages import as_written, fold
from memory.rules.terms import Terms
from memory.search import dialogue


@dataclass(frozen=True)
class Request:
    """A proposal as the model sent it. Each kind of record reads only its own fields."""

    kind: str
    namespace: str = ""
    supersedes: str = ""
    source: str = ""
    passage: str = ""
    about: str = ""
    terms: dict[str, Any] = field(default_factory=dict)  # those fields of Terms that were given
    call: str = ""
    claims: Sequence[tuple[str, Sequence[str]]] = ()
    text: str = ""
    parents: Sequence[str] = ()


@dataclass(frozen=True)
class Gathered:
    proposal: admission.Proposal
    provenance: dict[str, Any]  # columns of the record, if it is admitted


@dataclass(frozen=True)
class Gatherer:
    run: Run
    namespace: Namespace
    quarantines: Quarantines

    def gather(self, request: Request, corrected: Record | None) -> Gathered:
        if request.kind == Record.Kind.SUMMARY:
            found = self._in_use(id for _, ids in request.claims for id in ids)
            newest = max((each.record.observed_at for each in found), default=None)
            return self._derived(
                admission.Summary(request.claims, self._parents(found)), found, newest
            )
        if request.kind == Record.Kind.PROCEDURE:
            found = self._in_use(request.parents)
            procedure = admission.Procedure(request.text, request.parents, self._parents(found))
            return self._derived(procedure, found, timezone.now())
        if request.kind == Record.Kind.OUTCOME and not request.source:
            return self._receipt(request.call)

        id = request.source or locating.locate(self.run, request.kind, request.passage)
        source = sources.held_source(self.run, id)
        if source and source.run_id == self.run.id:
            source.run = self.run
        if source:
            passage = as_written(as_stored(request.passage, source), source.text)
            request = replace(request, passage=passage)
        evidence = _evidence(source) if source else None
        provenance = _from_source(source, request.passage) if source else {}
        if request.kind == Record.Kind.OBSERVATION:
            if source and not source.call_id:
                provenance["sitting"] = self._sitting(source)
            pages = partial(self._untrusted, id)
            about = credentials.masked(request.about)
            proposal = admission.Observation(evidence, request.passage, about, pages)
            return Gathered(proposal, provenance)
        if request.kind == Record.Kind.OUTCOME:
            return Gathered(admission.Read(evidence, request.passage), provenance)
        if corrected and self.quarantines.blocked([corrected.id]):
            corrected = None  # a correction must not inherit quarantined conditions
        terms = _terms(request.terms, corrected)
        listing = attributes.listing(self.run.tenant_id, terms.attribute)
        untrusted = partial(self._untrusted, id)
        preference = admission.Preference(
            evidence, request.passage, terms, listing, untrusted, partial(self._message_after, id)
        )
        return Gathered(preference, provenance)

    def _sitting(self, source: Source) -> str:
        # Turns that are reported afterwards, with their times, may each come in a run of its own.
        within = "" if source.said_at else source.run.conversation
        return dialogue.sitting(self.namespace.id, within, source.said_at or source.created_at)

    def _untrusted(self, message_id: str, word: str = "") -> Iterable[str]:
        others = sources.held_by(self.run).filter(trusted=False).exclude(id=message_id)
        others = others.filter(text__icontains=word) if word else others
        return others.values_list("text", flat=True).iterator(10)

    def _message_after(self, source_id: str) -> str:
        seen = exposures.shown_to(self.run)
        later = seen.filter(id__gt=seen.filter(ref=source_id).order_by("id").values("id")[:1])
        messages = Source.objects.filter(id__in=later.values("ref"), kind=Source.Kind.USER_MESSAGE)
        return messages.order_by("created_at").values_list("text", flat=True).first() or ""

    @cached_property
    def _readable(self) -> dict[str, str]:
        return namespaces.readable(self.run)

    def _derived(
        self, proposal: admission.Proposal, parents: list[Found], at: datetime | None
    ) -> Gathered:
        """Gather a record in the model's own words, which can repeat all that its run has seen."""
        records = [each.record for each in parents]
        cited = (recalling.context_of(self.run, each, self._readable) for each in records)
        audience = unreported.context_of(self.run).join(*cited).audience
        roots = storing.roots_under(records)
        return Gathered(proposal, {"observed_at": at, "roots": roots, "audience": audience})

    def _in_use(self, ids: Iterable[str]) -> list[Found]:
        now, may_show = Situation(timezone.now()), partial(people.may_show, self.run)
        resolver = Resolver(self.quarantines, self._readable, now, may_show=may_show)
        return [each for each in resolver.resolve(list(set(ids))) if isinstance(each, Found)]

    def _parents(self, found: list[Found]) -> dict[str, Parent]:
        return {
            each.record.id: Parent(
                each.claims,
                each.record.taints,
                citable=not self.namespace.shared or each.record.namespace_id == self.namespace.id,
            )
            for each in found
        }

    def _receipt(self, id: str) -> Gathered:
        own = Call.objects.filter(run__agent_id=self.run.agent_id, run__user_id=self.run.user_id)
        call = own.filter(id=id).exclude(result__withheld=True).select_related("result").first()
        if not call or (call.result_id and self.quarantines.blocked([call.result_id])):
            return Gathered(admission.Receipt(id, "", "", None, None), {})
        receipt = admission.Receipt(id, call.tool, call.state, call.finished_at, call.result_id)
        roots = [storing.root_of(call.result)] if call.result else []
        provenance = {"call": call, "source": call.result, "detail": _detail(call), "roots": roots}
        audience = (call.result or call).audience
        return Gathered(
            receipt, {**provenance, "observed_at": call.finished_at, "audience": audience}
        )


def _evidence(source: Source) -> Evidence:
    pasted = [(start, end) for start, end in source.pasted]
    relayed = source.run.delegated
    return Evidence(
        source.id, source.kind, source.text, source.trusted, pasted, source.truncated, relayed
    )


def _from_source(source: Source, passage: str) -> dict[str, Any]:
    # Old history, or a tool's echo of its arguments, is the agent's own words: not a witness.
    arguments = strings(source.call.arguments) if source.call else ()
    echo = source.kind == Source.Kind.HISTORY or any(fold(passage) in fold(a) for a in arguments)
    roots = [] if echo else [storing.root_of(source)]
    return {
        "source": source,
        "observed_at": source.said_at or source.created_at,
        "roots": roots,
        "audience": source.audience,
    }


def _terms(given: dict[str, Any], corrected: Record | None) -> Terms:
    """Build a preference's terms. A correction inherits an omitted subject, scope or conditions."""
    kept: dict[str, Any] = {"subject": "user"}
    if corrected and corrected.kind == Record.Kind.PREFERENCE:
        kept = {
            "subject": corrected.subject,
            "scope": frozenset(corrected.scope),
            "conditions": corrected.conditions,
        }
    return Terms(**{**kept, **given})


def _detail(call: Call) -> str:
    label = registry.tool_named(call.tenant_id, call.tool).label
    parts = {
        "Arguments": json.dumps(masked(call.arguments, label.secret_arguments), ensure_ascii=False),
        "Receipt": json.dumps(call.receipt, ensure_ascii=False) if call.receipt else "",
        "Output": call.result.text if call.result else "",
    }
    most = limits.PASSAGE_CHARS // len(parts)
    return "\n".join(
        f"{name}: {text[:most]}{' [cut]' if len(text) > most else ''}"
        for name, text in parts.items()
        if text
    )
