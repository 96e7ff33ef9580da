from datetime import timedelta
from decimal import Decimal
from functools import partial
from unittest import mock

import pytest
from django.utils import timezone

from agents.actors import Actor
from agents.calls import budgets, lease, restore_hold
from agents.models import BudgetTotal, Call
from agents.tools import registry
from tests.support.cast import overdue, set_mode
from tests.support.races import at_once
from tests.support.statements import statements


def limit(acme, tool="refund", label=None, **budget):
    budget = {"sum": "amount", "max": 1000, "per": "user", **budget}
    acme.label(tool, source=False, budgets=[budget], **(label or {}))


def refund(run, amount, **more):
    return run.call("refund", {"amount": amount, **more})


def decisions(run, *amounts):
    return [refund(run, amount).decision for amount in amounts]


def spent():
    return sum(budgets.spent_of(row) for row in BudgetTotal.objects.all())


def later(**time):
    return mock.patch.object(timezone, "now", return_value=timezone.now() + timedelta(**time))


def test_a_budget_is_spent_to_the_last_cent_and_no_further(acme):
    limit(acme, max=0.3)
    run = acme.agent.run()
    assert decisions(run, 0.1, 0.25, 0.2, 1e-40) == ["allow", "deny", "allow", "deny"]
    assert refund(run, 1).rule == "over_budget"
    assert spent() == Decimal("0.3")


def test_a_negative_amount_refills_nothing(acme):
    limit(acme)
    run = acme.agent.run()
    assert decisions(run, 1000, -500, 1) == ["allow", "allow", "deny"]
    assert refund(run, [500, -500]).decision == "deny"


@pytest.mark.parametrize(
    ("per", "expected"),
    [
        ("conversation", ["allow", "allow", "allow"]),
        ("user", ["deny", "allow", "deny"]),
        ("agent", ["deny", "deny", "allow"]),
        ("tenant", ["deny", "deny", "deny"]),
    ],
)
def test_each_holder_has_a_total_of_their_own(acme, per, expected):
    limit(acme, per=per)
    refund(acme.agent.run("kim"), 1000)
    others = [acme.agent.run("kim"), acme.agent.run("lee"), acme.key("agent", "other").run("kim")]
    assert [refund(run, 1).decision for run in others] == expected


def test_each_value_of_by_has_a_total_that_does_not_hold_the_value(acme):
    limit(acme, sum="", max=1, by="order")
    run = acme.agent.run()
    orders = [
        "ZX-1907",
        " źx\u200b1907",
        "ZX-8",
        ["ZX-9", "ZX-9"],
        None,
        [f"n{n}" for n in range(101)],
    ]
    found = [refund(run, 5, order=order).decision for order in orders]
    assert found == ["allow", "deny", "allow", "deny", "deny", "deny"]
    assert "zx1907" not in str(list(BudgetTotal.objects.values())).lower()


def test_the_calls_of_one_batch_cannot_overspend(acme):
    limit(acme)
    calls = acme.agent.run().batch(*[("refund", {"amount": n}) for n in (600, 600, 400, 1)])
    assert [call.decision for call in calls] == ["allow", "deny", "allow", "deny"]


def test_two_budgets_on_one_total_charge_it_once_and_a_new_max_keeps_it(acme):
    tiers = [{"sum": "amount", "max": 500, "then": "review"}, {"sum": "amount", "max": 1000}]
    acme.label("refund", source=False, budgets=tiers)
    run = acme.agent.run()
    assert decisions(run, 300, 200, 1, 501) == ["allow", "allow", "review", "deny"]
    limit(acme, per="conversation", max=600)
    assert decisions(run, 101, 100) == ["deny", "allow"]


def test_a_window_slides(acme):
    limit(acme, window="24h")
    run = acme.agent.run()
    refund(run, 600)
    with later(hours=23):
        assert decisions(run, 401, 400) == ["deny", "allow"]
    with later(hours=24, seconds=1):
        assert decisions(run, 601, 600) == ["deny", "allow"]


def test_a_total_stays_small_however_many_calls_it_holds(acme):
    limit(acme, window="100m")
    call = Call.objects.get(id=refund(acme.agent.run(), 1).id)
    label = registry.tool_named(call.tenant_id, "refund").label
    for step in range(300):
        with later(seconds=30 * step):
            budgets.charge(call, label)
    assert len(BudgetTotal.objects.get().slices) <= 101


def test_the_sweep_removes_only_totals_that_no_window_needs(acme):
    limit(acme, window="1h")
    limit(acme, "credit")
    run = acme.agent.run()
    refund(run, 10), run.call("credit", {"amount": 20}), refund(acme.agent.run("lee"), 5000)
    budgets.sweep()
    assert sorted(BudgetTotal.objects.values_list("spent", flat=True)) == [10, 20]
    with later(minutes=61):
        budgets.sweep()
    assert BudgetTotal.objects.get().tool == "credit"


def test_only_a_failed_call_gives_its_amount_back(acme):
    limit(acme)
    run = acme.agent.run()
    failed, unsure, silent = (refund(run, amount) for amount in (100, 200, 400))
    acme.agent.report(failed, error="Declined.")
    acme.agent.report(unsure, error="Timed out.", unknown=True)
    overdue(silent)
    assert (acme.agent.poll(silent).state, spent()) == ("unknown", 600)


def test_a_late_success_takes_again_what_a_finding_gave_back(acme):
    limit(acme, window="24h")
    call = refund(acme.agent.run(), 700)
    overdue(call)
    acme.reviewer.act("settle", call, outcome="failed", evidence="Not in the ledger.")
    acme.agent.report(call, error="Timed out.", unknown=True)
    budgets.sweep()
    assert spent() == 0
    acme.agent.report(call, output="Refunded.")
    assert spent() == 700


def test_a_failure_after_the_window_refills_nothing(acme):
    limit(acme, window="1h")
    run = acme.agent.run()
    old = refund(run, 700)
    with later(hours=2):
        refund(run, 800)
        acme.agent.report(old, error="Declined.")
        assert spent() == 800


def test_an_approved_call_is_charged_at_its_claim_even_beyond_the_budget(acme):
    limit(acme, then="review")
    call = acme.reviewer.approve(refund(acme.agent.run(), 1200))
    assert spent() == 0
    assert (acme.agent.claim(call).state, spent()) == ("dispatched", 1200)


def test_an_approved_call_with_an_unreadable_amount_spends_the_whole_budget(acme):
    limit(acme, then="review")
    run = acme.agent.run()
    acme.agent.claim(acme.reviewer.approve(refund(run, "a lot")))
    assert (spent(), refund(run, 1).decision) == (1000, "review")


@pytest.mark.parametrize(("then", "state"), [("review", "queued"), ("deny", "denied")])
def test_an_approval_for_another_reason_does_not_outlast_the_budget(acme, tainted, then, state):
    limit(acme, then=then, per="tenant")
    call = acme.reviewer.approve(refund(tainted, 600))
    refund(acme.agent.run(), 600)
    assert acme.agent.claim(call, expect=409).state == state
    assert (acme.agent.poll(call).rule, spent()) == ("over_budget", 600)


def test_the_worker_is_promised_no_more_than_the_budget_holds(acme):
    limit(acme, label={"executor": "webhook", "connector": "shop"})
    run, worker = acme.agent.run(), Actor.system(acme.tenant.id)
    calls = run.batch(*[("refund", {"amount": n}) for n in (600, 600, 300)])
    assert [call.decision for call in calls] == ["allow", "deny", "allow"]
    assert decisions(run, 101) + decisions(acme.agent.run("lee"), 101) == ["deny", "allow"]
    assert lease.claim(actor=worker, call=Call.objects.get(id=calls[0].id))[0].state == "dispatched"
    assert (spent(), decisions(run, 101)) == (600, ["deny"])
    acme.agent.act("cancel", calls[2])
    assert decisions(run, 400, 1) == ["allow", "deny"]


def test_the_workers_claim_checks_a_promise_again(acme):
    limit(acme, label={"executor": "webhook", "connector": "shop"})
    run, worker = acme.agent.run(), Actor.system(acme.tenant.id)
    calls = [Call.objects.get(id=refund(run, 500).id) for _ in range(2)]
    limit(acme, max=600)
    states = [lease.claim(actor=worker, call=call)[0].state for call in calls]
    assert (states, spent()) == (["dispatched", "denied"], 500)


def test_a_rerequest_is_judged_by_the_budget(acme):
    limit(acme)
    run = acme.agent.run()
    acme.agent.report(failed := refund(run, 600), error="Declined.")
    refund(run, 600)
    assert acme.agent.act("rerequest", failed, expect=409).code == "over_budget"


def test_all_the_runs_of_a_conversation_and_its_rebuild_share_its_totals(acme):
    limit(acme, per="conversation", sum="", max=6, label={"sink_risk": "low"})
    first = acme.agent.run()
    schema = {"type": "object", "properties": {"ok": {"type": "boolean"}}}
    reader = type(first)(acme.agent, first.post("readers", schema=schema).id)
    relatives = [
        acme.agent.run(**{link: first.id}) for link in ("parent", "continues", "branch_of")
    ]
    assert {refund(run, 1).decision for run in (first, reader, *relatives)} == {"allow"}
    acme.security.post("/quarantines", source=first.read(), reason="Poisoned.")
    turn = acme.agent.run(continues=acme.agent.run(rebuilds=first.id).id)
    assert decisions(turn, 1, 1) == ["allow", "deny"]


def test_observe_mode_counts(acme):
    limit(acme)
    set_mode(acme.admin, acme.agent, True)
    run = acme.agent.run()
    assert decisions(run, 600, 600) == ["allow", "allow"]
    assert (Call.objects.latest("id").observed_rule, spent()) == ("over_budget", 1200)


def test_a_call_that_is_presumed_sent_after_a_restore_counts_until_it_is_settled(acme, tainted):
    limit(acme)
    call = refund(tainted, 600)
    restore_hold.begin(actor=acme.operator, backup_at=timezone.now())
    restore_hold.vouch(actor=acme.operator, reason="No key was revoked.")
    for _ in range(2):
        restore_hold.decide(actor=acme.operator, call_id=call.id, sent=True)
    assert spent() == 600
    acme.reviewer.act("settle", call, outcome="failed", evidence="Not in the ledger.")
    assert spent() == 0


def test_erasing_a_user_removes_their_totals_and_refills_no_shared_one(acme):
    each = [
        {"sum": "amount", "max": 1000, "per": per} for per in ("conversation", "user", "tenant")
    ]
    acme.label("refund", source=False, budgets=each)
    acme.agent.report(refund(acme.agent.run("kim"), 600), output="Refunded.")
    acme.security.post("/erasures", user="kim", reason="Asked.")
    assert (BudgetTotal.objects.get().holder, spent()) == (acme.tenant.id, 600)
    assert Call.objects.get().charges == {}


def test_a_card_gets_the_figures_in_words(acme):
    limit(acme, window="24h", then="review")
    run = acme.agent.run()
    refund(run, 900)
    call = Call.objects.get(id=refund(run, 150.5).id)
    [use] = budgets.uses(call, registry.tool_named(call.tenant_id, "refund").label)
    assert str(use) == "900 of 1,000 spent in the last 24 hours"
    assert (use.amount, use.exceeded) == (Decimal("150.5"), True)


def test_all_four_limits_add_three_statements_to_an_allowed_call(acme):
    acme.label("look_up", source=False, sink_risk="low", audience=["*@acme.test", "user"])
    acme.label("refund", source=False, publishes_to=[])
    run = acme.agent.run()
    run.use("look_up", {"order": 7}, output={"total": 50})

    def count():
        with statements() as made:
            assert refund(run, 5, order=7, to="kim@acme.test").decision == "allow"
        return len(made)

    count()
    bare = count()
    acme.label(
        "refund",
        recipient_arguments=["to"],
        rules=[{"when": {"order": {"one_of": [13]}}, "then": "deny"}],
        budgets=[{"sum": "amount", "max": 99, "window": "24h"}, {"max": 9, "by": "order"}],
        requires=[{"tool": "look_up", "same": ["order"], "result": {"total": {"one_of": [50]}}}],
    )
    assert count() == bare + 3


@pytest.mark.postgresql
@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(
    ("label", "charged"), [({}, 900), ({"executor": "webhook", "connector": "shop"}, 0)]
)
def test_twenty_racing_calls_from_different_runs_cannot_overspend(acme, label, charged):
    limit(acme, per="tenant", window="24h", label=label)
    runs = [acme.agent.run(f"user-{n}") for n in range(20)]
    calls = at_once(*(partial(refund, run, 150) for run in runs))
    assert sum(call.decision == "allow" for call in calls) == 6
    assert spent() == charged


@pytest.mark.postgresql
@pytest.mark.django_db(transaction=True)
def test_batches_claims_and_results_that_need_budgets_and_stores_never_deadlock(acme):
    for tool in ("refund", "credit"):
        limit(acme, tool, per="tenant", max=10, then="review", label={"writes": ["ledger"]})
    one = {"amount": 1}
    turn = [("draft_email", {}), ("refund", one), ("credit", one)]
    runs = [acme.agent.run(f"user-{n}") for n in range(12)]
    running = [run.call("credit", one) for run in runs[:2]]
    approved = [acme.reviewer.approve(refund(run, 11)) for run in runs[2:4]]
    at_once(
        *(partial(acme.agent.report, call, error="Declined.") for call in running),
        *(partial(acme.agent.claim, call) for call in approved),
        *(partial(run.batch, *turn[:: (-1) ** n]) for n, run in enumerate(runs[4:])),
    )
    leased = Call.objects.filter(state="dispatched").exclude(tool="draft_email")
    assert spent() == sum(call.arguments["amount"] for call in leased)


def test_approving_a_call_that_was_edited_to_fit_does_not_cover_its_budget(acme):
    acme.label("send_email", budgets=[{"sum": "amount", "max": 10, "then": "review"}])
    run = acme.agent.run()
    fitted = acme.reviewer.approve(run.call("send_email", {"amount": 50}), arguments={"amount": 8})
    assert fitted.state == "approved"
    run.use("send_email", {"amount": 5})
    acme.agent.claim(fitted, expect=409)
    back = acme.agent.poll(fitted)
    assert (back.state, back.rule) == ("queued", "over_budget")
