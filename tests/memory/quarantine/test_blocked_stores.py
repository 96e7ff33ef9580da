"""The preview, the case page and the API say which stores a case blocks, and for whom."""

import pytest

from agents.runs import stores
from tests.memory.cast import PAGE


@pytest.fixture
def written(acme, fresh):
    """Ana writes to three stores after reading the page, and to a fourth before it."""
    low = {"source": False, "sink_risk": "low"}
    shapes = {"index": {"per": "user"}, "files": {"store_key": "path"}, "notes": {}}
    for store, shape in shapes.items():
        acme.label(f"write_{store}", writes=[store], **low, **shape)
        acme.label(f"read_{store}", reads=[store], **low, **shape)
    fresh("bob").use("write_index")
    ana = fresh("ana")
    ana.use("write_notes")
    ana.read()
    for tool, path in (
        ("draft_email", ""),
        ("write_index", ""),
        *(("write_files", n) for n in "ab"),
    ):
        ana.use(tool, {"path": path})
    return ana


BLOCKED = [
    {"store": "drafts", "user": None, "items": None},
    {"store": "files", "user": None, "items": 2},
    {"store": "index", "user": "ana", "items": None},
]


def test_the_stores_that_are_listed_are_those_that_the_gate_refuses(
    acme, fresh, written, quarantine, maybe_work
):
    assert acme.security.post("/quarantines/preview", uri=PAGE).stores == BLOCKED
    case = quarantine(uri=PAGE)
    maybe_work()
    assert case.get("/impact").stores == case.get("/report").stores == BLOCKED

    def refused(user):
        reads = [("drafts", ""), ("files", "a"), ("files", "c"), ("index", ""), ("notes", "")]
        rules = {(s, path): fresh(user).call(f"read_{s}", {"path": path}).rule for s, path in reads}
        return [read for read in reads if rules[read] == "store_quarantined"]

    assert refused("bob") == [("drafts", ""), ("files", "a")]
    assert refused("ana") == [("drafts", ""), ("files", "a"), ("index", "")]


def test_a_case_on_a_run_blocks_all_that_it_wrote_to(acme, written, quarantine):
    expected = [*BLOCKED, {"store": "notes", "user": None, "items": None}]
    assert acme.security.post("/quarantines/preview", run=written.id).stores == expected
    assert quarantine(run=written.id).get("/impact").stores == expected


def test_the_pages_say_for_whom_and_how_it_ends(admin, written, quarantine, sign_in):
    staff = sign_in("security")
    preview = staff.get("incidents/new/", kind="uri", value=PAGE).words
    case = quarantine(uri=PAGE).traced()

    for words in (preview, staff.get(f"incidents/{case.id}/").words):
        assert all(
            said in words for said in ("for every user", "for ana", "2 items", "Mark emptied")
        )

    stores.mark_emptied(actor=admin, store="drafts")
    assert case.get("/impact").stores == BLOCKED[1:]
    case.release()
    assert "Blocked stores" not in staff.get(f"incidents/{case.id}/").words
