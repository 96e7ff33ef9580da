"""A case on a URI covers that page however its address is spelled, and no other page."""

from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection
from django.db.models import F
from hypothesis import given
from hypothesis import strategies as st

from agents.gate.urls import locate, page_of
from agents.models import Source
from agents.text import digest
from memory.eligibility.addresses import watch_key
from memory.models import Case, Watch
from tests.support.quarantine import LONG, MIRROR, OTHERS, SAME, reads, states

PAGE = "https://vendor.test/a~b/café?id=1&lang=en"


@pytest.mark.parametrize("named", [PAGE, SAME[-1]])
def test_every_spelling_of_the_page_is_found_covered_and_caught(acme, fresh, quarantine, named):
    def read_all(uris):
        return [reads(fresh(), f"Text {n}.", uri) for n, uri in enumerate(uris)]

    same, others = read_all([PAGE, *SAME]), read_all(OTHERS)
    found = acme.security.get("/sources", uri=named).sources
    assert [source.run for source in found] == [run.id for run in same]

    quarantine(uri=named)

    assert set(states(*same, *read_all([PAGE, *SAME]))) == {"paused"}
    assert set(states(*others, *read_all(OTHERS))) == {"active"}


def test_an_origin_takes_in_both_schemes_and_www_but_no_other_host(fresh, quarantine):
    uris = ["https://vendor.test/a", "http://www.vendor.test/b", *OTHERS[-3:]]
    before = [reads(fresh(), "Hello.", uri) for uri in uris]

    quarantine(origin="http://vendor.test")

    after = [reads(fresh(), "Hello.", uri) for uri in uris]
    assert states(*before) == states(*after) == ["paused"] * 2 + ["active"] * 3


def test_the_pages_text_that_was_read_at_another_address_is_covered_too(fresh, quarantine):
    copies = [reads(fresh(), LONG, uri) for uri in (f"{PAGE}&session=7", MIRROR)]
    fresh().read(LONG, PAGE)
    quarantine(uri=PAGE)
    assert states(*copies) == ["paused"] * 2


_PIECES = ["http://", "www.", "a.test", *"/.?&=+%#:[] é", "%2F", "%2e", "%ff", "utm_x", "443"]


@given(st.lists(st.sampled_from(_PIECES), max_size=12).map("".join))
def test_any_address_has_one_page_whose_spelling_is_settled(rest):
    page = page_of(f"http://www.a.test/{rest}")
    assert page_of(page) == page == page_of(f"https://a.test/{rest}")
    assert page_of(rest) == page_of(locate(rest)[1])


def as_first_released(tenant_id):
    """Give sources and watches the keys that 0.1.0 stored: those of the exact address."""
    Source.objects.update(page_key=F("uri_key"))
    for case in Case.objects.all():
        exact = ("uri_key", digest(case.target))
        key = watch_key(
            tenant_id, *(exact if case.target_kind == "uri" else ("origin", case.target))
        )
        Watch.objects.filter(case=case).update(key=key)


def upgrade():
    editor = connection.schema_editor()
    import_module("agents.migrations.0017_page_keys").fill(apps, editor)
    import_module("memory.migrations.0014_wider_watches").widen(apps, editor)


@pytest.mark.parametrize("kind", ["uri", "origin"])
def test_an_upgrade_widens_the_watch_of_a_standing_case(acme, fresh, quarantine, kind):
    quarantine(**{kind: SAME[0]})
    as_first_released(acme.tenant.id)
    assert states(*(reads(fresh(), "Hi.", uri) for uri in (SAME[0], PAGE))) == ["paused", "active"]

    upgrade()

    assert states(reads(fresh(), "Hi.", PAGE)) == ["paused"]


def test_an_upgrade_finds_the_page_of_each_source_that_still_has_its_uri(acme, fresh, quarantine):
    kept, cut, home = (reads(fresh(), "Hi.", uri) for uri in (SAME[1], SAME[0], "https://b.test/x"))
    for run in (cut, home):
        Source.objects.filter(run=run.id).update(uri=F("origin"))  # as an erasure leaves it
    as_first_released(acme.tenant.id)

    upgrade()

    quarantine(uri=SAME[0])
    quarantine(uri="https://b.test/")
    assert states(kept, cut, home) == ["paused", "paused", "active"]
