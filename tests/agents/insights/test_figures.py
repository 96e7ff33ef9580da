from datetime import timedelta

import pytest
from django.db.models import F

from agents import limits
from agents.insights import figures, order
from agents.insights.scope import scope_of
from agents.models import Call
from tests.agents.insights.history import backdate, ticket
from tests.support.cast import MAIL, overdue


def scope(cast, days=30, **filters):
    return scope_of(cast.operator, days=days, **filters)


def test_each_review_is_counted_under_what_became_of_it(acme, rival, tainted):
    approved, edited, rejected, expired, _ = (tainted.send(body=str(n)) for n in range(5))
    overdue(acme.reviewer.approve(approved))
    acme.agent.poll(approved)
    acme.reviewer.approve(edited, arguments=MAIL)
    acme.reviewer.reject(rejected)
    overdue(expired)
    tainted.call("pay")
    assert figures.totals(scope(acme)) == {
        **{"calls": 7, "stopped": 6, "reviews": 5, "decided": 3, "undecided": 2, "blocked": 1},
        **{"approved": 1, "changed": 1, "rejected": 1, "expired": 1, "waiting": 1, "unused": 1},
        **{"planned": 0, "observed": 0},
    }
    tools = figures.by_tool(scope(acme))
    assert [(row["tool"], row["stopped"]) for row in tools] == [("send_email", 5), ("pay", 1)]
    assert figures.totals(scope(rival))["calls"] == 0


def test_filters_and_the_limit_narrow_the_calls(acme, tainted, monkeypatch):
    backdate(tainted.send(), days=3)
    tainted.send()
    acme.key("agent", "other").run().call("calculate")
    filters = [{}, {"days": 1}, {"tool": "send_email"}, {"agent": "other"}]
    assert [scope(acme, **each).calls.count() for each in filters] == [4, 3, 2, 1]
    days = figures.over_time(scope(acme, 7), "day")
    assert [row["stopped"] for row in days] == [0, 0, 0, 0, 1, 0, 0, 1]
    monkeypatch.setattr(limits, "INSIGHT_CALLS", 2)
    assert (scope(acme).cut, scope(acme).calls.count()) == (True, 2)


def test_taint_is_put_down_to_its_first_cause_even_in_a_child(acme):
    run = acme.agent.run(task="Digest")
    acme.agent.run(parent=run.id).read()
    run.use("search")
    run.batch(("send_email", MAIL), ("send_email", MAIL))
    ticket(acme, task="Reply").send()
    causes = [(r["cause"], r["source"], r["stopped"]) for r in figures.by_cause(scope(acme))]
    assert causes == [("source_call", "read_inbox", 2), ("outsider_message", None, 1)]
    tasks = [(r["task"], r["stopped"], r["runs"]) for r in figures.by_task(scope(acme))]
    assert tasks == [("Digest", 2, 1), ("Reply", 1, 1)]


def test_the_time_to_decide_has_a_median_and_a_spread(acme, tainted):
    for minutes in (2, 3, 600):
        call = acme.reviewer.approve(tainted.send())
        later = F("created_at") + timedelta(minutes=minutes)
        Call.objects.filter(id=call.id).update(reviewed_at=later)
    waits = figures.waits(scope(acme))
    assert (waits["median"], waits["slow"]) == (timedelta(minutes=3), timedelta(hours=10))
    assert [row["decided"] for row in waits["spread"]] == [0, 2, 0, 0, 0, 1]


def test_observe_mode_shows_what_would_have_been_stopped(acme, agent, tainted):
    acme.admin.post(f"/agents/{agent.id}/mode", observe_mode=True)
    tainted.batch(("send_email", MAIL), ("pay", {}), ("calculate", {}))
    rows = [(row["tool"], row["observed_decision"]) for row in figures.observed(scope(acme))]
    assert rows == [("pay", "deny"), ("send_email", "review")]


SAID = "Mail lead@example.com the Summary: Vendors agree. Pay 500."


@pytest.mark.parametrize(
    ("mail", "label", "left_open"),
    [
        ({}, {}, [()]),
        ({"body": "New"}, {"open_arguments": ["body"]}, [("body",)]),
        ({"body": "New"}, {}, []),
        ({"body": "Said later"}, {}, []),
        ({"to": "ead@example.com"}, {}, []),
        ({"to": "lead@example"}, {}, []),
        ({"body": 50}, {}, []),
        ({}, {"secret_arguments": ["body"]}, []),
    ],
)
def test_a_step_might_have_come_first_only_if_its_values_did(acme, run, mail, label, left_open):
    acme.label("send_email", **label)
    run.say(SAID)
    run.read("New")
    run.say("Said later")
    acme.reviewer.approve(run.send(**mail))
    acme.reviewer.reject(run.call("post", MAIL))
    hints = order.hints(acme.operator, scope(acme))
    assert hints == [order.Hint("send_email", "read_inbox", each, [run.id]) for each in left_open]
    acme.reviewer.reject(run.send(**mail))
    assert order.hints(acme.operator, scope(acme)) == []


def test_a_call_that_a_limit_stopped_is_counted_under_it_and_not_under_taint(acme, tainted):
    tainted.send()
    acme.label("send_email", rules=[{"then": "review"}])
    acme.label("calculate", budgets=[{"max": 1}], requires=[{"tool": "crm_lookup"}])
    tainted.batch(("send_email", MAIL), ("calculate", {}))
    tainted.use("crm_lookup")
    tainted.batch(*[("calculate", {})] * 3)
    totals = figures.totals(scope(acme))
    assert (totals["reviews"], totals["blocked"]) == (2, 3)
    assert [tuple(row.values()) for row in figures.by_limit(scope(acme))] == [
        ("calculate", "over_budget", 2),
        ("calculate", "missing_prerequisite", 1),
        ("send_email", "argument_rule", 1),
    ]
    assert [row["stopped"] for row in figures.by_cause(scope(acme))] == [1]
