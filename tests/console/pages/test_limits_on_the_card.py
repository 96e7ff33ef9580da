import pytest

from agents import audiences
from agents.calls.groups import save_group
from agents.gate.audience import Named
from tests.support.pages import listed

HANA, FAY = "hana@acme.test", "fay@acme.test"


@pytest.fixture
def hr_run(acme):
    audiences.save(actor=acme.operator, audiences={"hr": Named((HANA,))})
    acme.label("read_hr_file", source=False, sink_risk="low", audience=["hr"])
    acme.label("send_email", recipient_arguments=["to"])
    run = acme.agent.run(HANA)
    run.use("calculate")
    run.use("read_hr_file")
    run.use("calculate")
    return run


def card(staff, call):
    return staff.get(f"queue/{call.id}/")


def test_a_card_names_the_outsider_and_what_they_may_not_learn(staff, hr_run):
    words = card(staff, hr_run.send(to=f"{HANA}, {FAY}")).words
    assert f"Audience. {FAY} may not learn what read_hr_file returned." in words


def test_a_card_names_the_store_that_the_text_came_through(acme, staff, hr_run):
    hr_run.use("draft_email")
    later = acme.agent.run(HANA)
    later.use("read_drafts")
    assert f"{FAY} may not learn what read_drafts returned" in card(staff, later.send(to=FAY)).words


def test_a_secret_recipient_or_amount_stays_masked(acme, staff, hr_run):
    budget = {"sum": "amount", "max": 10, "then": "review"}
    acme.label("send_email", secret_arguments=["to", "amount"], budgets=[budget])
    page = card(staff, hr_run.send(to=FAY, amount=777))
    assert "Whoever is in to may not learn" in page.words
    assert "Budget." in page.words
    assert FAY not in page.html
    assert "adds 777" not in page.words


def test_a_card_gives_the_rule_the_budget_and_the_groups_yet_to_approve(acme, staff, sign_in, run):
    people = {name: sign_in("reviewer") for name in ("finance", "legal")}
    for name, person in people.items():
        save_group(actor=acme.operator, name=name, members=[person.member.id], tools=[])
    acme.label(
        "pay",
        rules=[{"when": {"amount": {"above": 900}}, "then": "review", "group": "finance"}],
        budgets=[
            {"sum": "amount", "max": 1000, "window": "24h", "then": "review", "group": "legal"}
        ],
    )
    run.use("pay", {"amount": 900})
    call = run.call("pay", {"amount": 950})
    words = card(staff, call).words
    assert "A call in which amount is above 900 waits for review by the group finance." in words
    assert "900 of 1,000 spent in the last 24 hours, and this call adds 950." in words
    assert "Yet to approve: finance and legal." in words
    people["finance"].post(f"queue/{call.id}/", action="approve", version=1)
    assert "Yet to approve: legal." in card(staff, call).words


def test_the_queue_shows_and_filters_by_limit(acme, staff, hr_run, queued):
    acme.label("pay", publishes_to=[], rules=[{"then": "review"}])
    outside, ruled = hr_run.send(to=FAY), hr_run.call("pay")
    page = staff.get("queue/", limit="outside_audience")
    assert listed(page) == [outside.id]
    assert '<span class="badge warn">Audience</span>' in page.html
    assert listed(staff.get("queue/", limit="argument_rule")) == [ruled.id]
    staff.get("queue/", 400, limit="nonsense")
