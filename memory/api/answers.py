"""Records, as the API shows them."""

from collections.abc import Sequence

from django.db.models import QuerySet
from rest_framework import serializers

from agents.api.base import Body, shaped
from agents.api.parsing import Object, Shape
from agents.db.compiled import compiled
from agents.models import Source
from memory.api.fields import strings
from memory.models import Record
from memory.recall.recalling import Recalled
from memory.rules.authority import ORDER
from memory.rules.terms import show_scope


class WithheldAnswer(Shape):
    id = serializers.CharField()
    reason = serializers.CharField()


class Stub(Shape):
    """A record without its text, which only recall gives."""

    id = serializers.CharField()
    kind = serializers.ChoiceField(Record.Kind.values)
    state = serializers.ChoiceField(Record.State.values)
    awaits = serializers.ChoiceField(Record.Awaits.choices, allow_null=True)
    authority = serializers.ChoiceField(ORDER)
    version = serializers.IntegerField()
    dispute = serializers.CharField(allow_null=True)


class PreferenceFields(Shape):
    subject = serializers.CharField()
    attribute = serializers.CharField()
    value = serializers.CharField()
    scope = serializers.CharField(help_text="Empty if it holds everywhere.")
    conditions = Object()
    valid_from = serializers.DateTimeField(allow_null=True)
    valid_until = serializers.DateTimeField(allow_null=True)


class Attribution(Shape):
    id = serializers.CharField()
    uri = serializers.CharField()
    digest = serializers.CharField(help_text="SHA-256 of the revision that was read.")


class ClaimAnswer(Shape):
    text = serializers.CharField()
    authority = serializers.ChoiceField(ORDER)
    parents = strings("The records that it cites.")
    caveats = strings("Its parents' conditions, limits and open disputes.")


class RecordAnswer(Shape):
    id = serializers.CharField()
    kind = serializers.ChoiceField(Record.Kind.values)
    text = serializers.CharField(help_text="With every caveat that applies to it.")
    authority = serializers.ChoiceField(ORDER, help_text="Of a summary: its weakest claim's.")
    untrusted = serializers.BooleanField(help_text="Recalling it tainted the run.")
    namespace = serializers.CharField(allow_null=True, help_text="Null for the user's own.")
    version = serializers.IntegerField()
    observed_at = serializers.DateTimeField()
    source = Attribution(allow_null=True, help_text="Of an observation.")  # type: ignore[assignment]  # DRF moves fields off the class
    imported = serializers.BooleanField(help_text="It came from a file, and has no lineage.")
    preference = PreferenceFields(allow_null=True)
    claims = ClaimAnswer(many=True, help_text="Empty unless the record is a summary.")
    caveats = strings("Conditions, limits and open disputes.")
    detail = serializers.CharField(help_text="An outcome's arguments and output, if eligible.")
    disputes = strings("Its open disputes. A disputed record supports no action.")
    witnesses = serializers.IntegerField(help_text="How many independent sources it rests on.")
    roots = strings("The ids of the sources that it rests on.")


def stub(record: Record) -> Body:
    return shaped(Stub, record, awaits=record.awaits or None)


def preference_fields(record: Record) -> Body:
    return shaped(PreferenceFields, record, scope=show_scope(record.scope))


def record_answers(recalled: Sequence[Recalled]) -> list[Body]:
    # Only an observation names its source: the URI of a receipt may be a tainted run's words.
    records = [each.found.record for each in recalled]
    cited = {each.id: each.source_id for each in records if each.kind == Record.Kind.OBSERVATION}
    rows = _attributions([id for id in cited.values() if id])
    sources = {id: {"id": id, "uri": uri, "digest": digest} for id, uri, digest in rows}
    return [_answer(each, sources.get(cited.get(each.found.record.id) or "")) for each in recalled]


@compiled
def _attributions(ids: list[str]) -> QuerySet[Source, tuple[str, str, str]]:
    return Source.objects.filter(id__in=ids).values_list("id", "uri", "digest")


def _answer(recalled: Recalled, source: Body | None) -> Body:
    found, record = recalled.found, recalled.found.record
    claims = [
        {
            "text": claim.text,
            "authority": claim.authority,
            "parents": claim.parents,
            "caveats": [*claim.caveats, *claim.notes],
        }
        for claim in found.claims
    ]
    return shaped(
        RecordAnswer,
        record,
        text=found.text,
        authority=found.authority,
        untrusted=recalled.taints,
        namespace=recalled.namespace or None,
        source=source,
        imported=bool(record.batch),
        preference=preference_fields(record) if record.kind == Record.Kind.PREFERENCE else None,
        claims=claims if record.kind == Record.Kind.SUMMARY else [],
        caveats=list(dict.fromkeys(each for claim in claims for each in claim["caveats"])),
        detail=recalled.detail,
        disputes=found.disputes,
        witnesses=len(recalled.witnesses),
        roots=[source for group in recalled.witnesses for source in group],
    )
