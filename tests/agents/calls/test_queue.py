from django.db import connection
from django.test.utils import CaptureQueriesContext

from agents.detection import scanning
from tests.support.pages import listed
from tests.support.rendering import PAGE


def test_identical_calls_are_listed_together_and_decided_apart(acme, staff, tainted):
    first, other, again = tainted.send(), tainted.send(to="b@example.com"), tainted.send()
    page = staff.get("queue/")
    assert listed(page) == [first.id, again.id, other.id]
    assert page.words.count("2 identical") == 1
    assert listed(staff.get("queue/", same=again.id)) == [first.id, again.id]
    assert "approved before" not in staff.get(f"queue/{again.id}/").words
    staff.post(f"queue/{first.id}/", action="approve", version=1)
    assert acme.agent.poll(again).state == "queued"
    assert "The same call has been approved before" in staff.get(f"queue/{again.id}/").words


def test_another_tenants_call_is_no_duplicate(rival, staff, queued):
    run = rival.agent.run()
    run.read()
    theirs = run.send()
    assert "identical" not in staff.get("queue/").words
    assert "Identical calls" not in staff.get(f"queue/{queued.id}/").words
    assert listed(staff.get("queue/", same=theirs.id)) == []


def test_groups_reservations_findings_and_duplicates_add_no_query_per_row(
    acme, finance, fay, staff
):
    def queries_with(more):
        for _ in range(more):
            run = acme.agent.run()
            run.read(PAGE)
            fay.act("reserve", call := run.send())
        scanning.scan()
        with CaptureQueriesContext(connection) as captured:
            staff.get("queue/")
            staff.get(f"queue/{call.id}/")
        return len(captured)

    assert queries_with(2) == queries_with(18)


def test_no_page_is_wider_than_a_phone(browse, page, finance, fay, run):
    source = run.read(PAGE + f"<!-- {'x' * 300}@evil.test -->")
    run.send()
    fay.act("reserve", call := run.send())
    scanning.scan()
    page.set_viewport_size({"width": 360, "height": 700})
    settings = ("groups/", f"groups/{finance.id}/", "notifications/", "notifications/new/")
    paths = ["queue/?show=flagged", f"queue/{call.id}/", f"runs/sources/{source}/"]
    for path in paths + [f"people/{each}" for each in settings]:
        assert browse(path).evaluate("document.documentElement.scrollWidth") == 360, path
