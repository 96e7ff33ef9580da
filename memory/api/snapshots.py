"""Snapshots, and the material from which a context is rebuilt."""

from django.db import transaction
from rest_framework import serializers

from agents import access, limits
from agents.api.base import Body, Page, PageQuery, operation, page, shaped
from agents.api.parsing import AnyJson, Id, Shape, Text
from agents.api.runs import AGENT, Decided, RunEndpoint, decided
from agents.db import locks
from agents.gate.decision import Verdict
from agents.masking import credentials
from agents.masking.echoes import as_reported
from agents.models import Source
from memory import snapshots
from memory.api.answers import RecordAnswer, WithheldAnswer, record_answers
from memory.eligibility.quarantines import Quarantines
from memory.erasure import outside_copies
from memory.models import Snapshot
from memory.quarantine import material

REBUILT = Verdict("allow", "eligible", "This material is still in use.")


class NewSnapshot(Shape):
    state = AnyJson(help_text="Whatever the harness needs in order to resume.")
    name = Text(limits.NAME_CHARS, default="", allow_blank=True)
    mask_credentials = serializers.BooleanField(
        default=False, help_text="For a state that is only a copy, for erasures to find."
    )


class SnapshotStub(Shape):
    id = serializers.CharField()
    run = serializers.CharField()
    name = serializers.CharField(allow_null=True, help_text="Null unless it is valid.")
    valid = serializers.BooleanField(help_text="It can be restored now.")
    tainted = serializers.BooleanField()
    created_at = serializers.DateTimeField()


class SaveAnswer(Decided):
    snapshot = SnapshotStub(allow_null=True)


class SnapshotQuery(PageQuery):
    user = Text(limits.USER_CHARS, required=False)
    run = Id(required=False)
    name = Id(required=False)


class SnapshotPage(Page):
    snapshots = SnapshotStub(many=True)


class Restoring(Shape):
    snapshot = Id()


class RebuildOffer(Restoring):
    sources = serializers.IntegerField()
    records = serializers.IntegerField()


class RestoreAnswer(Decided):
    state = AnyJson(allow_null=True)
    tainted = serializers.BooleanField(help_text="Whether the run is now tainted.")
    rebuild = RebuildOffer(
        allow_null=True, help_text="What `material` holds for an invalidated snapshot."
    )


class MaterialRequest(Shape):
    snapshot = Id(
        default=None, allow_null=True, help_text="By default, the run that it `rebuilds`."
    )
    cursor = serializers.RegexField(
        r"\A[0-9]{1,9}\Z",
        default=None,
        allow_null=True,
        error_messages={"invalid": "Must be `next` from the page before."},
    )


class SourceText(Shape):
    id = serializers.CharField()
    kind = serializers.ChoiceField(Source.Kind.values)
    uri = serializers.CharField()
    text = serializers.CharField()
    untrusted = serializers.BooleanField()


class MaterialAnswer(Decided, Page):
    sources = SourceText(many=True, help_text="In the order that they were seen.")
    records = RecordAnswer(many=True)
    withheld = WithheldAnswer(many=True)
    tainted = serializers.BooleanField(help_text="Whether the run is now tainted.")


class BlotsAnswer(Shape):
    blots = serializers.DictField(
        child=serializers.ListField(child=serializers.ListField(child=serializers.IntegerField())),
        help_text="By a text's key in a state, the start and end of each blot, in characters.",
    )


class SnapshotEndpoint(RunEndpoint):
    def snapshot(self, id: str) -> Snapshot:
        return access.one(snapshots.visible(self.actor), id)

    @transaction.atomic
    def stubs(self, found: list[Snapshot]) -> list[Body]:
        locks.share_tenant(self.actor.tenant_id)
        quarantines = Quarantines.of(self.actor.tenant_id)
        return [_stub(each, not snapshots.denial_for(each, quarantines)) for each in found]


class Save(SnapshotEndpoint):
    @operation("save_snapshot", roles=AGENT, takes=NewSnapshot, answer=SaveAnswer)
    def post(self, data: Body, id: str) -> Body:
        """Keep a task's state, with the run's context as it is now."""
        run = self.run(id)
        if data.pop("mask_credentials"):
            data["state"] = credentials.masked(data["state"])

        def save() -> Body:
            saved = snapshots.save(actor=self.actor, run=run, **data)
            return {**decided(saved.verdict), "snapshot": saved.snapshot and saved.snapshot.id}

        outcome = self.once(save, keep=lambda outcome: bool(outcome["snapshot"]))
        made = outcome["snapshot"]
        return {**outcome, "snapshot": made and self.stubs([self.snapshot(made)])[0]}


class Snapshots(SnapshotEndpoint):
    @operation("list_snapshots", roles=AGENT, takes=SnapshotQuery, answer=SnapshotPage)
    def get(self, data: Body) -> Body:
        """List this agent's snapshots, oldest first, without their state."""
        columns = {"user": "run__user__name", "run": "run_id", "name": "name"}
        filters = {column: data[name] for name, column in columns.items() if name in data}
        found, cursor = page(snapshots.visible(self.actor).filter(**filters), data)
        return {"snapshots": self.stubs(found), "next": cursor}


class Blots(SnapshotEndpoint):
    @operation("list_blots", roles=AGENT, answer=BlotsAnswer)
    def get(self, data: Body, id: str) -> Body:
        """Say where erasures have blotted the texts in the states of this run's snapshots."""
        return {"blots": outside_copies.blots_in(self.run(id))}


class Restore(SnapshotEndpoint):
    @operation("restore_snapshot", roles=AGENT, takes=Restoring, answer=RestoreAnswer)
    @transaction.atomic
    def post(self, data: Body, id: str) -> Body:
        """Get a snapshot's state. Its taint and exposures pass to this run with it."""
        run, snapshot = self.run(id), self.snapshot(data["snapshot"])
        self.once(dict)  # a repeat adds nothing, and is judged afresh
        result, offer = snapshots.restore(actor=self.actor, run=run, snapshot=snapshot), None
        if result.verdict == snapshots.INVALIDATED:
            pieces = material.sift(snapshot.run, snapshot)
            kept = [each.is_source for each in pieces if not (each.reason or each.indirect)]
            offer = {"snapshot": snapshot.id, "sources": sum(kept), "records": kept.count(False)}
        return {
            **decided(result.verdict),
            "state": result.snapshot and result.snapshot.state,
            "tainted": result.run.tainted,
            "rebuild": offer,
        }


class Material(SnapshotEndpoint):
    @operation("take_material", roles=AGENT, takes=MaterialRequest, answer=MaterialAnswer)
    def post(self, data: Body, id: str) -> Body:
        """Give this run what is still eligible of a paused run's or a snapshot's context."""
        run, snapshot = self.run(id), data["snapshot"] and self.snapshot(data["snapshot"])
        self.once(dict)  # a repeat adds nothing, and is judged afresh
        after = int(data["cursor"] or 0)
        taken = material.take(actor=self.actor, run=run, snapshot=snapshot, after=after)
        return {
            **decided(taken.refusal or REBUILT),
            "sources": [_text(source) for source in taken.sources],
            "records": record_answers(taken.records),
            "withheld": WithheldAnswer(taken.withheld, many=True).data,
            "tainted": taken.run.tainted,
            "next": taken.next and str(taken.next),
        }


def _stub(snapshot: Snapshot, valid: bool) -> Body:
    return shaped(SnapshotStub, snapshot, name=snapshot.name if valid else None, valid=valid)


def _text(source: Source) -> Body:
    return shaped(SourceText, source, text=as_reported(source), untrusted=not source.trusted)
