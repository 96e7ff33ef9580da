import pytest

from agents import limits
from tests.support.pages import link

DAILY = {"sum": "amount", "max": 1000, "per": "user", "window": "24h", "then": "review"}
ONCE = {"max": 1, "per": "tenant", "by": "order"}


@pytest.fixture
def reviewer(sign_in):
    return sign_in("reviewer")


def refund(acme, user, amount, **more):
    return acme.agent.run(user).call("refund", {"amount": amount, **more})


def test_the_page_says_what_a_budget_is_for_until_there_is_one(acme, reviewer):
    assert "No budgets" in reviewer.get(link(reviewer.get("queue/"), r"\s*Budgets")).words
    acme.label("refund", budgets=[DAILY])
    words = reviewer.get("budgets/").words
    assert "may add up to at most 1,000" in words
    assert "Nothing of it is spent." in words


def test_the_fullest_budget_and_the_fullest_total_come_first(acme, rival, reviewer):
    for tenant in (acme, rival):
        tenant.label("credit", budgets=[DAILY])
        tenant.label("refund", budgets=[DAILY])
    refund(acme, "kim", 20.5), refund(acme, "lee", 900), refund(rival, "max", 999)
    words = reviewer.get("budgets/").words
    assert "lee 900 of 1,000 spent in the last 24 hours" in words
    assert words.index("lee 900") < words.index("kim 20.5 of") < words.index("credit")
    assert "999" not in words


def test_an_item_is_shown_as_text_unless_it_is_secret(acme, reviewer):
    acme.label("refund", budgets=[ONCE])
    refund(acme, "kim", 5, order=["<b>A-7</b>", "B-8"])
    page = reviewer.get("budgets/")
    assert "order B-8 Used up 1 of 1 call made" in page.words
    assert "&lt;b&gt;A-7" in page.html
    acme.label("refund", secret_arguments=["order"])
    assert "B-8" not in reviewer.get("budgets/").html


def test_many_totals_and_many_budgets_are_paged(acme, reviewer, monkeypatch):
    monkeypatch.setattr(limits, "PAGE_SIZE", 4)
    acme.label("refund", budgets=[DAILY])
    acme.label("credit", budgets=[{"max": n} for n in range(1, 11)])
    for n in range(1, 7):
        refund(acme, f"user-{n}", n * 1.1 if n > 2 else n)
    overview = reviewer.get("budgets/")
    assert "user-1" not in overview.words
    assert "at most 10 times" in reviewer.get("budgets/" + link(overview, "Next page")).words
    url = link(overview, "Show all 6")
    rest = reviewer.get(url + link(reviewer.get(url), "Next page")).words
    assert ("user-3" in rest, "user-2" in rest, "user-1" in rest) == (False, True, True)
    reviewer.get("budgets/refund/2/", expect=404)
