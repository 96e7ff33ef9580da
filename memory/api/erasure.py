"""Endpoints that erase text and set how long it is kept."""

from rest_framework import serializers

from agents import access, limits
from agents.api.base import Body, Endpoint, operation, shaped
from agents.api.parsing import Id, Reason, Shape, Text
from agents.models import Role
from memory.api.fields import strings
from memory.api.quarantines import SECURITY
from memory.erasure import erasing, erasure_report, large, retention
from memory.models import Erasure


class ErasureTarget(Shape):
    record = Id(required=False)
    source = Id(required=False)  # type: ignore[assignment]  # DRF moves fields off the class
    user = Text(limits.USER_CHARS, required=False, help_text="The name that the harness reports.")


class NewErasure(ErasureTarget):
    reason = Reason()
    wait = serializers.BooleanField(
        default=True, help_text="If false, a large erasure is answered before it has finished."
    )


class OthersItems(Shape):
    users = serializers.IntegerField(help_text="How many other users are affected.")
    records = serializers.IntegerField(help_text="That cite the erased text, or hold nothing else.")
    blotted = serializers.IntegerField(help_text="Items that lose only the erased words.")
    cancelled = serializers.IntegerField(help_text="Waiting calls that can no longer run.")


class WhatStays(Shape):
    code = serializers.CharField(help_text=f"Such as {', '.join(erasure_report.STAYS)}.")
    description = serializers.CharField()
    count = serializers.IntegerField()
    examples = strings(f"Up to {erasure_report.EXAMPLES} ids or store names.")


class ErasureCounts(Shape):
    """Counts of the affected items: the user's own, and under `others` other people's."""

    sources = serializers.IntegerField()
    records = serializers.IntegerField()
    calls = serializers.IntegerField()
    snapshots = serializers.IntegerField()
    blotted = serializers.IntegerField(help_text="Items that lose only the erased words.")
    cancelled = serializers.IntegerField(help_text="Waiting calls that can no longer run.")
    others = OthersItems()
    stays = WhatStays(many=True)


class ErasureAnswer(ErasureCounts):
    """An erasure. Until its search has ended, every count is 0."""

    id = serializers.CharField()
    finished = serializers.BooleanField(help_text="The text is gone from every copy.")


class RetentionPolicy(Shape):
    run_days = serializers.IntegerField(
        allow_null=True, help_text="For sources, calls, tasks and snapshots. Null: for ever."
    )
    record_days = serializers.IntegerField(allow_null=True, help_text="For memory records.")
    history_days = serializers.IntegerField(
        allow_null=True,
        required=False,
        help_text="For idle conversations, their events and, once archived, the audit log. At "
        "least `run_days`. If left out, it stays as it is.",
    )


class PreviewErasure(Endpoint):
    @operation("preview_erasure", roles=SECURITY, takes=ErasureTarget, answer=ErasureCounts)
    def post(self, data: Body) -> Body:
        """Report what an erasure would remove, from whom, and what would stay. Nothing changes."""
        return erasing.preview(actor=self.actor, target=erasing.find(self.actor, **data))


class Erasures(Endpoint):
    @operation("erase", roles=SECURITY, takes=NewErasure, answer=ErasureAnswer)
    def post(self, data: Body) -> Body:
        """Remove the text of one record, source or user from every copy. It cannot be undone."""
        asked, wait = {"actor": self.actor, "reason": data.pop("reason")}, data.pop("wait")
        first = self.once(
            lambda: _answer(erasing.erase(**asked, target=erasing.find(self.actor, **data)))
        )
        if first.get("finished", True):
            return first
        erasure = Erasure.objects.get(id=first["id"])
        return _answer(large.wait_for(erasure) if wait else erasure)


class OneErasure(Endpoint):
    @operation("get_erasure", roles=SECURITY, answer=ErasureAnswer)
    def get(self, data: Body, id: str) -> Body:
        return _answer(access.one(access.in_tenant(Erasure, self.actor), id))


def _answer(erasure: Erasure) -> Body:
    report = erasure.report or erasure_report.NOTHING_YET
    return {**report, "id": erasure.id, "finished": erasure.ended_at is not None}


class TenantRetention(Endpoint):
    @operation("get_retention", roles=(Role.SECURITY, Role.ADMIN), answer=RetentionPolicy)
    def get(self, data: Body) -> Body:
        return shaped(RetentionPolicy, retention.policy(self.actor))

    @operation("set_retention", roles=SECURITY, takes=RetentionPolicy, answer=RetentionPolicy)
    def post(self, data: Body) -> Body:
        """Set how long text is kept, starting in an hour. An open case's evidence is exempt."""
        self.once(lambda: {"policy": retention.set_policy(actor=self.actor, **data).id})
        return shaped(RetentionPolicy, retention.policy(self.actor))
