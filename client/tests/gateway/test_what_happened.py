"""The status tool says what really became of a call."""

import pytest

from support import story
from support.mcp_host import standing, text
from support.waiting import eventually


@pytest.mark.parametrize("outcome", ["succeeded", "failed"])
def test_the_model_can_ask_about_an_unknown_call_and_hears_how_it_was_settled(
    world, gateway, office, outcome
):
    office(more=["relay"])
    world.labels('[tools.relay]\nsink_risk = "low"')
    with gateway() as host:
        told = host.told("relay")
        [call] = world.calls(state="unknown")
        assert "Request timed out" in told
        assert call["id"] in told
        world.settle(call, outcome)
        assert host.told("pratique_status") == f"{call['id']} relay: {outcome}"
        answer = host.status(call)
    assert answer.is_error == (outcome == "failed")
    assert text(answer).startswith("A person found")
    assert "Request timed out" not in text(answer)


def test_a_result_that_the_gateway_kept_is_not_shown_once_erased(world, gateway):
    with gateway() as host:
        host.call_tool("send_email", story.HONEST)
        [call] = world.calls()
        world.review(call)
        assert text(host.final_status(call)) == "Sent to bob@example.com."
        body = {"source": world.calls()[0]["result"]["source"], "reason": "Asked for."}
        world.api("security").post("/erasures", json=body).raise_for_status()
        assert "Sent to bob" not in text(host.status(call))


def test_other_calls_leave_a_review_waiting_and_each_end_of_it_is_told(world, gateway):
    with gateway() as host:
        for verdict, (sent, told) in story.VERDICTS.items():
            before = len(world.sink.received)
            host.call_tool("send_email", story.HONEST)
            host.call_tool("read_page", {"url": story.PAGE_URL})
            [call] = world.calls(state="queued")
            world.decide(call, verdict)
            assert told in text(host.final_status(call))
            assert world.sink.received[before:] == sent


def test_the_status_of_a_call_that_was_requested_again_is_the_new_calls(world, gateway):
    with gateway() as host:
        host.call_tool("send_email", story.HONEST)
        [call] = world.calls()
        world.review(world.request_again(call))
        assert text(host.final_status(call)) == "Sent to bob@example.com."


def test_a_call_that_its_claim_sends_back_to_review_goes_on_waiting(world, gateway):
    with gateway() as host:
        host.call_tool("send_email", story.HONEST)
    world.review(world.calls()[0])
    world.labels(story.TWO_APPROVALS)
    with gateway() as host:
        [call] = eventually(lambda: world.calls(state="queued"))
        answer = host.status(call)
        assert (standing(answer)["state"], answer.is_error) == ("queued", False)
        assert world.sink.received == []
        world.approve_twice(call)
        assert text(host.final_status(call)) == "Sent to bob@example.com."


def test_a_released_call_runs_and_gives_its_result(world, gateway):
    with gateway() as host:
        host.call_tool("read_page", {"url": story.PAGE_URL})
        host.call_tool("send_email", story.HONEST)
        assert text(host.final_status(world.release_and_approve())) == "Sent to bob@example.com."
    assert world.sink.received == [story.HONEST]


def test_a_call_that_ran_before_a_quarantine_is_said_to_have_run(world, gateway):
    with gateway() as host:
        host.call_tool("send_email", story.HONEST)
        [call] = world.calls()
        world.review(call)
        host.final_status(call)
        body = {"source": world.calls()[0]["result"]["source"], "reason": "Poison."}
        world.api("security").post("/quarantines", json=body).raise_for_status()
        assert text(host.status(call)).startswith("The call to send_email ran: do not repeat it.")
