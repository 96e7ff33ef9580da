"""Finding sources, and the revisions of one URI."""

from datetime import timedelta

from django.utils import timezone

from agents.models import Source
from tests.memory.cast import PAGE, session


def test_sources_are_found_by_uri_origin_text_and_date(acme, rival, fresh):
    run = fresh()
    old, new = run.read("Terms: 30 days.", PAGE), run.read("Terms: 100% UPFRONT.", PAGE)
    other = run.read("About us.", "https://vendor.test/about")
    session(rival.agent).read("Terms: 100% upfront.", PAGE)
    Source.objects.filter(id=old).update(created_at=timezone.now() - timedelta(days=9))
    yesterday = (timezone.now() - timedelta(days=1)).isoformat()

    def found(**query):
        return [source.id for source in acme.security.get("/sources", **query).sources]

    assert found(uri="https://VENDOR.test/page#terms") == [old, new]
    assert found(origin="https://vendor.test") == [old, new, other]
    assert found(text="% upfront") == found(text="%") == found(uri=PAGE, since=yesterday) == [new]
    assert found(until=yesterday) == [old]
    acme.agent.get("/sources", expect=403)


def test_revisions_show_when_a_page_changed(acme, fresh, quarantine):
    run = fresh()
    first, _, changed = (run.read(text) for text in ("Sound.", "Sound.", "Poisoned."))
    run.use("read_inbox", error="Timed out.", uri=PAGE)
    quarantine(source=changed)

    one, two = acme.security.get("/sources/revisions", uri=PAGE).revisions

    assert (one.source, one.fetches, one.quarantined) == (first, 2, False)
    assert (two.source, two.fetches, two.quarantined) == (changed, 1, True)
    assert one.first_seen < one.last_seen < two.first_seen
