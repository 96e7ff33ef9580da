"""What a quarantine touched, and reconciling its effects. No answer holds quarantined text."""

from dataclasses import asdict

from rest_framework import serializers

from agents import limits
from agents.api.base import Body, Page, PageQuery, operation
from agents.api.parsing import Object, Reason, Shape, Text
from memory.api.fields import strings
from memory.api.quarantines import SECURITY, BlockedStore, CaseEndpoint, CaseSummary, Progress
from memory.models import Reconciliation
from memory.quarantine import blocked_stores, effects, graph, impact, report


class Counts(Progress):
    rebuilt = serializers.IntegerField(help_text="Summaries rebuilt from their sound parents.")
    snapshots = serializers.IntegerField(help_text="Snapshots that were invalidated.")
    exposed = serializers.IntegerField(help_text="Runs that are covered or saw what is.")
    proposed = serializers.IntegerField(help_text="Calls that never left the gate.")
    dispatched = serializers.IntegerField(help_text="Calls in flight, or reported as failed.")
    confirmed = serializers.IntegerField(help_text="Calls that took effect.")
    unknown = serializers.IntegerField(help_text="Calls that may have taken effect.")
    unreconciled = serializers.IntegerField()


class CoverageLimit(Shape):
    code = serializers.CharField()
    text = serializers.CharField()
    count = serializers.IntegerField(allow_null=True)


class ImpactAnswer(Shape):
    counts = Counts()
    stores = BlockedStore(many=True)
    coverage = CoverageLimit(many=True)


class MemberQuery(PageQuery):
    part = Text(limits.URI_CHARS, required=False, allow_blank=True, help_text="From the graph.")


class Members(Page):
    members = serializers.ListField(child=Object())


class GraphNode(Shape):
    id = serializers.CharField()
    count = serializers.IntegerField()
    parts = serializers.DictField(child=serializers.IntegerField())


class GraphEdge(Shape):
    start = serializers.CharField()
    end = serializers.CharField()
    relation = serializers.CharField()
    count = serializers.IntegerField()


class GraphAnswer(Shape):
    nodes = GraphNode(many=True)
    edges = GraphEdge(many=True)


class Reconciling(Shape):
    outcome = serializers.ChoiceField(Reconciliation.Outcome.values)
    evidence = Reason(help_text="How you know, or what was done about it.")


class Reconciled(Reconciling):
    call = serializers.CharField()
    asked = serializers.BooleanField(help_text="The owning system answered, not a person.")
    by = serializers.CharField()
    created_at = serializers.DateTimeField()


class CaseReport(ImpactAnswer):
    quarantine = CaseSummary()
    exported_at = serializers.DateTimeField()
    cut = strings("Lists that were too long.")
    reconciliations = Reconciled(many=True)

    def get_fields(self) -> Body:
        lists = {name: serializers.ListField(child=Object()) for name in report.SECTIONS}
        return {**super().get_fields(), **lists, "rebuilt": serializers.ListField(child=Object())}


class Impact(CaseEndpoint):
    @operation("get_impact", roles=SECURITY, answer=ImpactAnswer)
    def get(self, data: Body, id: str) -> Body:
        """Count what the quarantine touched, and list the gaps in the analysis."""
        reach = impact.whole(self.case(id))
        coverage = [asdict(limit) for limit in impact.coverage(reach)]
        stores = [asdict(each) for each in blocked_stores.of(reach.seen)]
        return {"counts": impact.counts(reach), "stores": stores, "coverage": coverage}


class Group(CaseEndpoint):
    @operation("list_impact", roles=SECURITY, takes=MemberQuery, answer=Members)
    def get(self, data: Body, id: str, group: str) -> Body:
        """List sources, records, exposed, snapshots, proposed, dispatched, confirmed or unknown."""
        members = graph.members(self.case(id), group, data.get("part")).order_by("id")
        found = report.rows(members.filter(id__gt=data.get("cursor", ""))[: data["limit"] + 1])
        shown = found[: data["limit"]]
        return {"members": shown, "next": shown[-1]["id"] if len(found) > len(shown) else None}


class Graph(CaseEndpoint):
    @operation("get_impact_graph", roles=SECURITY, answer=GraphAnswer)
    def get(self, data: Body, id: str) -> Body:
        """Get the impact as a graph of groups. A node's id is a `group` of the impact list."""
        return asdict(graph.graph(self.case(id)))


class Export(CaseEndpoint):
    @operation("export_quarantine", roles=SECURITY, answer=CaseReport)
    def get(self, data: Body, id: str) -> Body:
        return report.export(actor=self.actor, case=self.case(id))


class Reconcile(CaseEndpoint):
    @operation("reconcile_effect", roles=SECURITY, takes=Reconciling, answer=Reconciled)
    def post(self, data: Body, id: str, call: str) -> Body:
        """Record what became of one dispatched call's effect."""
        return self.record(id, call, **data)

    def record(self, id: str, call: str, outcome: str, evidence: str, asked: bool = False) -> Body:
        given: Body = {"outcome": outcome, "evidence": evidence, "asked": asked, "call_id": call}
        case = self.case(id)
        made = self.once(lambda: {"id": effects.reconcile(actor=self.actor, case=case, **given).id})
        return report.finding(Reconciliation.objects.get(id=made["id"]))


class AskOwner(Reconcile):
    @operation("reconcile_effect_by_asking", roles=SECURITY, answer=Reconciled)
    def post(self, data: Body, id: str, call: str) -> Body:
        """Ask a webhook's owner by idempotency key, and record its answer. 409 if it has none.

        An effect that `happened` stays unreconciled until a person records what became of it.
        """
        outcome, evidence = effects.ask(actor=self.actor, case=self.case(id), call_id=call)
        return self.record(id, call, outcome, evidence, asked=True)
