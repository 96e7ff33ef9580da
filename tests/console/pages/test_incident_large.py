"""A case too large to count at a glance: no part passes for the whole, and no task is hidden."""

import re

import pytest
from playwright.sync_api import expect

from agents import limits
from agents.models import Call
from memory.models import Case
from memory.quarantine import bounded_impact, impact
from tests.console.pages.incidents import spread
from tests.memory.cast import PAGE, POISON
from tests.memory.quarantine.cast import quarantine

FIGURES = {  # each count, and the rows that it is counted from
    **dict.fromkeys(["sources", "records", "rebuilt"], "covers"),
    **dict.fromkeys(["proposed", "dispatched", "confirmed", "unreconciled"], "calls"),
    "exposed": "runs",
    "snapshots": "snapshots",
    "unknown": None,
}


@pytest.fixture
def case(acme):
    """Three users read the page. A fourth, with unsettled calls too, has nothing to do with it."""
    for n in range(3):
        spread(acme, f"{POISON} {n}", user=f"user-{n}")
    spread(acme, "Something else entirely.", "https://other.test/", user="user-3")
    return Case.objects.get(id=quarantine(acme.security, uri=PAGE).traced().id)


def tally(page):
    return dict(re.findall(r"<span>([\w ]+)</span><b>([\d,+]+)</b>", page.html))


def test_each_figure_of_a_glance_is_exact_or_marked_and_no_higher(case, monkeypatch):
    exact, cuts = impact.counts(impact.whole(case)), set()
    for most in range(1, 40):
        monkeypatch.setattr(limits, "GLANCE_ROWS", most)
        reach = bounded_impact.of(case)
        counts = impact.counts(reach)
        cuts.add(reach.cut)
        for name, rows in FIGURES.items():
            assert counts[name] <= exact[name], (most, name)
            assert counts[name] == exact[name] or rows in reach.cut, (most, name)
        assert reach.calls.filter(state=Call.State.DISPATCHED).count() == 3
    assert {frozenset(), frozenset({"calls"})} < cuts


def test_a_glance_keeps_the_unsettled_call_of_a_covered_run_that_it_leaves_out(acme, monkeypatch):
    run = acme.agent.run()
    call = acme.agent.run(parent=run.id).send()
    case = Case.objects.get(id=quarantine(acme.security, run=run.id).traced().id)
    monkeypatch.setattr(limits, "GLANCE_ROWS", 1)
    assert [each.id for each in bounded_impact.of(case).calls] == [call.id]


def test_a_small_case_is_counted_whole(staff, case):
    page = staff.get(f"incidents/{case.id}/")
    assert "+" not in "".join(tally(page).values())
    assert "?exact" not in page.html


def test_a_large_case_marks_its_lower_bounds_and_offers_the_whole_count(staff, case, monkeypatch):
    whole = tally(staff.get(f"incidents/{case.id}/"))
    monkeypatch.setattr(limits, "GLANCE_ROWS", 1)

    page = staff.get(f"incidents/{case.id}/")

    assert [name for name, figure in tally(page).items() if "+" not in figure] == ["Unknown"]
    assert tally(page)["Unknown"] == "3"
    assert "Contained, but at least 6 high-risk calls" in page.words
    assert "1+ source" in page.words
    assert "Count all of it" in page.words
    assert tally(staff.get(f"incidents/{case.id}/", exact="")) == whole


def test_a_part_with_nothing_to_account_for_gives_no_all_clear(staff, case, monkeypatch):
    Call.objects.filter(state__in=["dispatched", "unknown"]).update(state="succeeded")
    monkeypatch.setattr(limits, "GLANCE_ROWS", 1)

    page = staff.get(f"incidents/{case.id}/")

    assert "High-risk calls may have gone out" in page.words
    assert 'hx-get="?exact" hx-trigger="load"' in page.html
    whole = staff.get(f"incidents/{case.id}/", exact="")
    assert "but 9 high-risk calls had already gone out" in whole.words
    assert "?exact" not in whole.html


def test_a_list_of_several_pages_gives_its_exact_length(staff, case, monkeypatch):
    monkeypatch.setattr(limits, "GLANCE_ROWS", 1)
    monkeypatch.setattr(limits, "PAGE_SIZE", 2)
    assert "9 in all" in staff.get(f"incidents/{case.id}/impact/unreconciled/").words


def test_the_browser_then_fetches_the_whole_count_itself(browse, case, monkeypatch):
    Call.objects.filter(state__in=["dispatched", "unknown"]).update(state="succeeded")
    monkeypatch.setattr(limits, "GLANCE_ROWS", 1)

    page = browse(f"incidents/{case.id}/")

    expect(page.locator("#lead")).to_contain_text("9 high-risk calls had already gone out")
    expect(page.locator("#partial")).to_have_count(0)
