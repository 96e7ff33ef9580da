import pytest

from agents.models import Source
from tests.support.cast import overdue


@pytest.fixture(params=["timed out", "reported"])
def unknown(request, acme, run):
    call = run.send()
    if request.param == "reported":
        acme.agent.report(call, error="Timeout", unknown=True)
    overdue(call)
    assert acme.agent.poll(call).state == "unknown"
    return call


def settle(acme, call, outcome, **fields):
    return acme.reviewer.act("settle", call, outcome=outcome, evidence="The mail log", **fields)


@pytest.mark.parametrize(
    ("report", "state", "text"),
    [
        ({"output": "Sent"}, "succeeded", "Sent"),
        ({"output": {"id": 7}}, "succeeded", '{"id": 7}'),
        ({"output": None}, "succeeded", ""),
        ({"error": "Refused"}, "failed", "Refused"),
    ],
)
def test_a_result_is_recorded_once(acme, run, report, state, text):
    call = run.send()
    acme.agent.report(call, **report)
    acme.agent.report(call, output="Again", expect=409)
    call = acme.agent.poll(call)
    assert (call.state, call.result.text) == (state, text)


@pytest.mark.parametrize("report", [{}, {"output": "a", "error": "b"}])
def test_a_report_has_an_output_or_an_error(acme, run, report):
    acme.agent.report(run.send(), expect=400, **report)


def test_a_call_that_was_never_dispatched_has_no_result(acme, approved):
    assert acme.agent.report(approved, output="Sent", expect=409).state == "approved"


def test_an_unknown_call_is_not_tried_again_until_a_person_settles_it(acme, unknown):
    acme.agent.claim(unknown, expect=409)
    acme.agent.act("rerequest", unknown, expect=409)
    assert settle(acme, unknown, "failed").receipt.settled_by == "reviewer"
    settle(acme, unknown, "succeeded", expect=409)
    assert acme.agent.act("rerequest", unknown).state == "queued"


def test_a_late_result_settles_it_even_after_the_run_ended(acme, run, unknown):
    run.post("end")
    acme.agent.report(unknown, output="Sent")
    assert acme.agent.poll(unknown).state == "succeeded"


def test_a_late_success_outranks_a_person_and_stops_the_repeat(acme, unknown):
    settle(acme, unknown, "failed")
    second = acme.agent.act("cancel", acme.agent.act("rerequest", unknown))
    third = acme.reviewer.approve(acme.agent.act("rerequest", second))
    acme.agent.report(unknown, output="Sent")
    acme.agent.report(unknown, error="No", expect=409)
    acme.agent.claim(third, expect=409)
    assert acme.agent.poll(third).rule == "already_ran"


def test_a_late_doubt_is_kept_but_does_not_outrank_a_person(acme, unknown):
    settle(acme, unknown, "succeeded")
    source = acme.agent.report(unknown, error="Still no answer", unknown=True).source
    assert Source.objects.get(id=source).text == "Still no answer"
    assert acme.agent.poll(unknown).state == "succeeded"


def test_a_harness_cannot_sign_a_receipt_as_a_person(acme, run):
    call = run.send()
    acme.agent.report(call, output="Sent", receipt={"id": "m1", "settled_by": "reviewer"})
    assert acme.agent.poll(call).receipt == {"id": "m1"}
