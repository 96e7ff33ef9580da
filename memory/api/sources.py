"""Finding sources. Their text is shown in the console only."""

from dataclasses import asdict

from rest_framework import serializers

from agents import instants, limits
from agents.api.base import Body, Endpoint, Page, PageQuery, operation, page, shaped
from agents.api.parsing import Instant, Shape, Text
from agents.models import Source
from agents.runs import preconditions
from memory.api.quarantines import SECURITY
from memory.quarantine import source_search


class SourceQuery(PageQuery):
    uri = Text(limits.URI_CHARS, required=False)
    origin = Text(limits.URI_CHARS, required=False)
    text = Text(limits.QUERY_CHARS, required=False, help_text="A phrase that it holds.")
    since = Instant(required=False)
    until = Instant(instants.end, required=False)


class SourceStub(Shape):
    id = serializers.CharField()
    run = serializers.CharField()
    kind = serializers.ChoiceField(Source.Kind.values)
    uri = serializers.CharField(
        allow_null=True, help_text="Null if its run is paused or it is quarantined."
    )
    origin = serializers.CharField()
    digest = serializers.CharField()
    quarantined = serializers.BooleanField()
    created_at = serializers.DateTimeField()


class SourcePage(Page):
    sources = SourceStub(many=True)


class RevisionQuery(Shape):
    uri = Text(limits.URI_CHARS)


class Revision(Shape):
    digest = serializers.CharField()
    source = serializers.CharField(help_text="Its first fetch.")  # type: ignore[assignment]  # DRF moves fields off the class
    first_seen = serializers.DateTimeField()
    last_seen = serializers.DateTimeField()
    fetches = serializers.IntegerField()
    chars = serializers.IntegerField()
    quarantined = serializers.BooleanField()


class RevisionList(Shape):
    revisions = Revision(many=True)


class Sources(Endpoint):
    @operation("find_sources", roles=SECURITY, takes=SourceQuery, answer=SourcePage)
    def get(self, data: Body) -> Body:
        """List the sources that match every given filter, oldest first."""
        filters = {name: data[name] for name in data if name not in ("cursor", "limit")}
        rows = source_search.sources(actor=self.actor, **filters).select_related("run")
        found, cursor = page(rows, data)
        runs = {source.run_id: source.run for source in found}
        paused = {id for id, run in runs.items() if preconditions.current(run).paused_at}
        return {"sources": [_stub(each, each.run_id in paused) for each in found], "next": cursor}


class Revisions(Endpoint):
    @operation("list_revisions", roles=SECURITY, takes=RevisionQuery, answer=RevisionList)
    def get(self, data: Body) -> Body:
        """List the distinct texts that one URI has served, and when, oldest first."""
        found = source_search.revisions(actor=self.actor, **data)
        return {"revisions": [asdict(each) for each in found]}


def _stub(source: Source, paused: bool) -> Body:
    withheld = paused or vars(source)["quarantined"]  # a URI's path can carry a payload
    return shaped(SourceStub, source, uri=None if withheld else source.uri)
