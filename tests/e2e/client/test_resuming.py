"""Keys that the caller supplies, and answers that are lost."""

import pytest

from pratique_client import OutcomeUnknown, Request, ToolFailed

TURN = [
    Request("read_page", {"url": "https://a.test/"}, key="call_1"),
    Request("send", {"to": "bob"}, key="call_2"),
]


def test_a_resumed_turn_does_not_run_its_finished_call_again(world, pratique):
    with pratique.run("ada", key="thread-7", keep_open=True) as run:
        run.message("Read https://a.test/", key="message_1")
        run.message("Hello", author="outsider")
        read, send = run.call_all(TURN)
    world.review(send.call)

    with world.process().pratique.run("ada", key="thread-7") as resumed:
        resumed.message("Read https://a.test/", key="message_1")
        again = resumed.call_all(TURN)
    assert [each.call.id for each in again] == [read.call.id, send.call.id]
    assert [each.text for each in again] == ["The text of https://a.test/", "Sent to bob"]
    assert world.ran == ["https://a.test/", "bob"]
    assert len(world.sources(run)) == 4


def test_a_call_that_an_earlier_process_was_leased_is_not_run(world, run):
    run.decide(Request("send", {"to": "bob", "body": "Hello"}, key="call_1"))
    later = world.process().pratique.attach(run.id)
    outcome = later.call("send", {"to": "bob"}, key="call_1")
    assert isinstance(outcome.error, OutcomeUnknown)
    assert "Do not repeat" in outcome.text
    assert world.ran == []


def test_nor_is_it_run_when_the_first_answer_to_the_resumed_process_is_lost(world, run):
    earlier = world.client().attach(run.id)
    earlier.decide(Request("send", {"to": "bob", "body": "Hello"}, key="call_1"))
    world.wire.lose_one_answer("/batch")
    assert isinstance(run.call("send", {"to": "bob"}, key="call_1").error, OutcomeUnknown)
    assert world.ran == []


@pytest.mark.parametrize("lost", ["/batch", "/result"])
def test_a_lost_answer_is_asked_for_again_and_the_call_runs_once(world, harness, run, lost):
    world.wire.lose_one_answer(lost)
    assert harness.send("bob") == "Sent to bob"
    assert [call.state for call in harness.pratique.list_calls()] == ["succeeded"]
    assert world.ran == ["bob"]
    keys = [r.headers["Idempotency-Key"] for r in world.wire.seen if r.url.path.endswith(lost)]
    assert keys == [keys[0]] * 2


def test_a_claim_whose_answer_is_lost_still_runs_once(world, pratique, tainted):
    call = tainted.call("send", {"to": "bob"}).call
    world.review(call)
    world.wire.lose_one_answer("/claim")
    assert pratique.execute(call).ok
    assert world.ran == ["bob"]


def test_a_resumed_call_that_failed_gives_its_stored_error(world, pratique, run):
    @pratique.tool
    def flaky() -> None:
        world.ran.append("flaky")
        raise ValueError("no such mailbox")

    first, second = (run.call("flaky", key="call_1") for _ in range(2))
    assert (type(first.error), type(second.error)) == (ValueError, ToolFailed)
    assert first.text == second.text == "ValueError: no such mailbox"
    assert world.ran == ["flaky"]


def test_two_runs_may_use_the_same_key(world, pratique):
    for user in ("ada", "bob"):
        with pratique.run(user, key="thread") as run:
            assert run.call("send", {"to": user}, key="call_0").ok
    assert world.ran == ["ada", "bob"]


def test_a_turn_with_keys_on_only_some_calls_is_refused(run):
    with pytest.raises(ValueError, match="every request"):
        run.call_all([TURN[0], Request("send", {"to": "bob"})])


def test_a_lease_is_given_once(world, pratique, run):
    [call] = run.decide(Request("send", {"to": "bob"}))
    assert pratique.lease(call) == {"to": "bob"}
    assert pratique.lease(call) is None
    assert pratique.report(call, {"id": 7})
    assert pratique.get_call(call).result["text"] == '{"id": 7}'
