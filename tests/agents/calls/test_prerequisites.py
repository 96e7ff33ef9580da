import json

import pytest

from agents.models import Source, Success
from memory.erasure import wiping
from tests.support.cast import RunHandle, overdue
from tests.support.statements import statements

PAID = {"status": "paid"}
NEEDED = {"tool": "look_up", "same": ["order"], "result": {"status": {"one_of": ["paid"]}}}
BLOCK = {"type": "text", "text": json.dumps(PAID)}


@pytest.fixture
def run(acme):
    acme.label("look_up", source=False, sink_risk="low")
    acme.label("refund", source=False, publishes_to=[], requires=[NEEDED])
    return acme.agent.run()


def look_up(run, order=7, output=PAID, **report):
    return run.use("look_up", {"order": order}, output=output, **report)


def refund(run, order=7):
    return run.call("refund", {"order": order})


def met(run, order=7):
    call = refund(run, order)
    assert call.decision == "allow" or call.rule == "missing_prerequisite", call
    return call.decision == "allow"


def test_a_call_needs_a_success_with_the_same_values_in_its_conversation(acme, run):
    assert not met(run)
    acme.agent.report(run.call("look_up", {"order": 7}), error=json.dumps(PAID))
    run.call("look_up", {"order": 7})
    assert not met(run)
    look_up(run)
    assert [met(run, order) for order in (7, 7.0, "7", 8, [7, 8], None)] == [True] * 2 + [False] * 4
    assert not met(acme.agent.run())


def test_the_newest_match_counts(run):
    look_up(run)
    look_up(run, output={"status": "refunded"})
    look_up(run, 8)
    assert (met(run), met(run, 8)) == (False, True)


@pytest.mark.parametrize("link", ["parent", "continues", "branch_of"])
def test_related_runs_share_their_successes(acme, run, link):
    look_up(run)
    other = acme.agent.run(**{link: run.id})
    look_up(other, 8)
    assert (met(other), met(run, 8)) == (True, True)


def test_a_readers_success_counts_for_its_planner(acme, run):
    schema = {"type": "object", "properties": {"ok": {"type": "boolean"}}}
    look_up(RunHandle(acme.agent, run.post("readers", schema=schema).id))
    assert met(run)


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ('\ufeff {"status": "paid", "weight": NaN}\n', True),
        ([PAID, PAID], True),
        ([BLOCK], True),
        ({"content": [BLOCK], "isError": False}, True),
        ({"content": [], "structuredContent": PAID}, True),
        ({"content": [BLOCK], "isError": True}, False),
        ([PAID, {}], False),
        ([], False),
        ("", False),
        ('No order named {"status": "paid"}', False),
        ('{"status": "refunded", "status": "paid"}', False),
        pytest.param("[" * 100_000, False, id="deep"),
    ],
)
def test_an_output_is_read_as_tools_give_it(run, output, expected):
    look_up(run, output=output)
    assert met(run) == expected


def test_a_truncated_erased_or_masked_output_is_unreadable(acme, run):
    look_up(run, 1, truncated=True)
    wiping.sources([look_up(run, 2)])
    acme.label("look_up", secret_arguments=["token"])
    secret = {"token": "hunter2-hunter2"}
    run.use("look_up", {"order": 3, **secret}, output=PAID | secret)
    assert [met(run, order) for order in (1, 2, 3)] == [False] * 3
    acme.label("refund", requires=[{"tool": "look_up", "same": ["order"]}])
    assert [met(run, order) for order in (1, 2, 3)] == [True] * 3


def test_a_withheld_result_meets_nothing(acme, run):
    acme.label("refund", requires=[{"tool": "look_up"}])
    assert Source.objects.get(id=look_up(run, audience=["hana@acme.test"])).withheld
    assert not met(run)


def test_a_quarantined_result_meets_nothing_even_from_a_sibling_turn(acme, run):
    one, other = (acme.agent.run(continues=run.id) for _ in range(2))
    source = look_up(one)
    assert met(other)
    acme.security.post("/quarantines", source=source, reason="Forged.")
    assert not met(other)
    look_up(other, output=PAID | {"checked": True})
    assert met(other)


def test_a_rebuild_starts_without_prerequisites(acme, run):
    look_up(run)
    acme.security.post("/quarantines", source=run.read(), reason="Poisoned.")
    assert not met(acme.agent.run(rebuilds=run.id))


def test_a_success_that_a_person_found_counts_until_a_late_result_denies_it(acme, run):
    acme.label("refund", requires=[{"tool": "look_up"}])
    overdue(call := run.call("look_up"))
    acme.reviewer.act("settle", call, outcome="succeeded", evidence="It is in the log.")
    assert met(run)
    acme.agent.report(call, error="No such order.")
    assert not met(run)


def test_an_edit_and_a_claim_are_judged_again(acme, run):
    acme.label("refund", always_review=True)
    look_up(run)
    call = refund(run)
    refusal = acme.reviewer.approve(call, arguments={"order": 8}, expect=400)
    assert refusal.code == "missing_prerequisite"
    acme.reviewer.approve(call)
    look_up(run, output={"status": "refunded"})
    assert acme.agent.claim(call, expect=409).state == "denied"


def test_calls_are_indexed_only_while_a_label_requires_them(acme, run):
    look_up(run)
    acme.label("refund", requires=[])
    look_up(run, output={"status": "refunded"})
    look_up(run, 8)
    assert Success.objects.count() == 1
    acme.label("refund", requires=[NEEDED])
    assert (met(run), met(run, 8)) == (False, True)


def test_an_early_success_is_found_as_cheaply_in_a_long_conversation(run):
    look_up(run)
    met(run)
    with statements() as short:
        assert met(run)
    for order in range(100, 130):
        look_up(run, order)
    with statements() as long:
        assert met(run)
    assert len(long) == len(short)


def test_a_call_that_lacks_the_argument_is_not_sent_to_repeat_the_earlier_call(acme, run):
    acme.label("refund", source=False, requires=[{"tool": "crm_lookup", "same": ["order"]}])
    run.use("crm_lookup", {"order": 7})
    assert run.call("refund", {"order_id": 7}).reason.startswith("Give `order` in this call")
