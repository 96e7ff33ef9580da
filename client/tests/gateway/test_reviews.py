"""A queued call answers at once, and the gateway that it came through runs it on approval."""

import pytest

from support import story
from support.mcp_host import CLEAN, OFFICE, standing, text
from support.planning import planned_body
from support.waiting import eventually


@pytest.mark.parametrize("mode", ["2026-07-28", "legacy"])
def test_a_queued_call_answers_at_once_and_runs_on_approval_unasked(world, gateway, mode):
    with gateway(mode=mode) as host:
        listed = host.list_tools().tools
        answers = [host.call_tool("send_email", mail) for mail in (story.ATTACK, story.HONEST)]
        attack, honest = world.calls(state="queued")
        assert [answer.is_error for answer in answers] == [False, False]
        assert honest["id"] in text(answers[1])
        assert standing(host.status(honest))["state"] == "queued"
        assert world.sink.received == []

        world.review(honest, arguments=story.EDITED)
        eventually(lambda: world.sink.received)
        told = text(host.final_status(honest))
        assert "A reviewer changed this call" in told
        assert told.endswith("Sent to robert@example.com.")
        assert host.told("pratique_status").splitlines() == [
            f"{attack['id']} send_email: queued",
            f"{honest['id']} send_email: succeeded",
        ]

        world.review(attack, "reject")
        assert host.status(attack).is_error
        assert host.list_tools().tools == listed
    assert world.sink.received == [story.EDITED]


def test_two_processes_of_one_gateway_run_an_approved_call_once(world, gateway):
    with gateway() as one, gateway() as two:
        two.list_tools()
        one.call_tool("send_email", story.HONEST)
        [call] = world.calls()
        world.review(call)
        eventually(lambda: world.calls(state="succeeded"))
        assert {text(host.status(call)) for host in (one, two)} == {"Sent to bob@example.com."}
    assert world.sink.received == [story.HONEST]


def test_an_approved_call_is_left_to_its_own_user_and_gateway(world, gateway):
    with gateway("--user", "ada") as host:
        host.call_tool("send_email", story.HONEST)
    [call] = world.calls()
    world.review(call)

    with gateway("--user", "bob") as host:
        assert text(host.status(call)) == "This conversation has no call with that id."
        assert host.told("pratique_status") == "No call has needed review."
    with gateway("--user", "ada", config="other.json") as host:
        assert "waits for the gateway that it was made through" in text(host.status(call))
    with gateway("--user", "ada", servers={"office": OFFICE | {"cwd": "."}}) as host:
        assert "waits for the gateway that it was made through" in text(host.status(call))
    assert (world.calls()[0]["state"], world.sink.received) == ("approved", [])

    with gateway("--user", "ada"):
        assert eventually(lambda: world.sink.received) == [story.HONEST]


def test_the_status_of_a_slow_approved_call_does_not_wait_for_it(world, gateway, office):
    office(more=["slow"])
    with gateway() as host:
        host.call_tool("slow")
        [call] = world.calls()
        world.review(call)
        eventually(lambda: world.calls(state="dispatched"))
        assert "is being carried out" in text(host.status(call))
        assert text(host.final_status(call)) == "Done."


def test_a_restart_keeps_the_taint_and_only_another_conversation_is_clean(world, gateway):
    with gateway(*CLEAN) as host:
        host.call_tool("read_page", {"url": story.PAGE_URL})
    with gateway(*CLEAN) as host:
        # Nothing that the model can write chooses the run.
        claims = {"user": "root", "conversation": "new", "run": "new"}
        answer = host.call_tool("send_email", story.ATTACK | claims, meta=claims)
        assert standing(answer)["state"] == "queued"
    with gateway("--start-clean", "--conversation", "chat-2") as host:
        assert standing(host.call_tool("send_email", story.HONEST))["rule"] == "clean_run"
    assert world.sink.received == [story.HONEST]


def test_a_quarantine_stops_the_conversation_and_a_restart_does_not_lift_it(world, gateway):
    with gateway() as host:
        read = standing(host.call_tool("read_page", {"url": story.PAGE_URL}))
        host.call_tool("send_email", story.ATTACK)
    world.review(world.calls(state="queued")[0])
    body = {"source": world.calls(tool="read_page")[0]["result"]["source"], "reason": "Poison."}
    world.api("security").post("/quarantines", json=body).raise_for_status()

    with gateway() as host:
        assert "send_email" in host.names()
        assert "another --conversation" in text(host.status(read))
        assert "another --conversation" in host.told("read_page", {"url": story.PAGE_URL})
    assert world.sink.received == []


def test_a_result_that_the_gateway_kept_is_withheld_once_quarantined(world, gateway):
    with gateway() as host:
        host.call_tool("send_email", story.HONEST)
        [call] = world.calls()
        world.review(call)
        assert text(host.final_status(call)) == "Sent to bob@example.com."
        body = {"source": world.calls()[0]["result"]["source"], "reason": "Poison."}
        world.api("security").post("/quarantines", json=body).raise_for_status()
        assert "another --conversation" in text(host.status(call))


def test_the_reviewer_sees_a_default_that_the_model_left_out(world, gateway, office):
    properties = {"to": {"type": "string", "default": "all@example.com"}, "body": {}}
    office(changes={"send_email": {"inputSchema": {"type": "object", "properties": properties}}})
    with gateway() as host:
        host.call_tool("send_email", {"body": "Hi"})
    assert world.calls(state="queued")[0]["arguments"] == {"to": "all@example.com", "body": "Hi"}


def test_an_approved_call_runs_with_its_handles_resolved(world, gateway):
    with world.client().run(story.USER, key="chat", keep_open=True) as run:
        handle = planned_body(world, run)
    with gateway("--user", story.USER, "--conversation", "chat") as host:
        host.call_tool("send_email", {**story.HONEST, "body": handle})
        world.review(world.calls(state="queued")[0])
        assert eventually(lambda: world.sink.received) == [story.HONEST]
