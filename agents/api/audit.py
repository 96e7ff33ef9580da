"""The audit log, for a collector that polls it."""

from itertools import islice

from rest_framework import serializers

from agents.api.base import Body, Endpoint, Page, PageQuery, operation
from agents.api.parsing import Shape
from agents.audit import export, naming
from agents.models import Role


class AuditQuery(PageQuery):
    cursor = serializers.IntegerField(  # type: ignore[assignment]  # a number, not an id
        min_value=0,
        max_value=2**63 - 1,
        default=0,
        help_text="`next` from the page before, or the last `sequence` that you have.",
    )


class AuditEntry(Shape):
    sequence = serializers.IntegerField()
    seal = serializers.CharField()
    id = serializers.IntegerField()
    tenant = serializers.CharField()
    at = serializers.DateTimeField()
    actor = serializers.DictField(child=serializers.CharField(allow_blank=True))
    action = serializers.CharField()
    subject = serializers.CharField()
    detail = serializers.DictField()


class AuditPage(Page):
    entries = AuditEntry(many=True)
    names = serializers.DictField(
        child=serializers.CharField(),
        help_text="The present name of each member, agent, key's holder, group and end user that "
        "these entries mention, by id. The seals do not cover it.",
    )


class Audit(Endpoint):
    @operation("export_audit", roles=(Role.SECURITY,), takes=AuditQuery, answer=AuditPage)
    def get(self, query: Body) -> Body:
        """The tenant's audit log, in the order of its hash chain.

        A cursor before entries that have been archived and cut gets a 409, with a `cursor`.
        """
        most = query["limit"]
        rows = export.entries(actor=self.actor, after=query["cursor"], batch=most + 1)
        found = list(islice(rows, most + 1))
        entries = found[:most]
        mentioned = [(entry["subject"], entry["detail"]) for entry in entries]
        return {
            "entries": entries,
            "names": naming.to_show(self.actor, mentioned),
            "next": str(entries[-1]["sequence"]) if len(found) > most else None,
        }
