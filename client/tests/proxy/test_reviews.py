"""Calls that are refused, or that wait for a person."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support import story
from support.proxy_chat import READ, SEND, running_proxy, start, user
from support.waiting import eventually

BLOCKING = '[tools]\nsend_email = { source = false, when_tainted = "block" }'


def waiting_chat(world, **settings):
    chat = start(world, **settings)
    assert "waiting for approval" in chat.say("Mail Bob.", SEND)
    return chat


@pytest.mark.parametrize(
    "returns_with", ["a new message", pytest.param("the same request", marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("verdict", story.VERDICTS)
def test_a_review_ends_as_the_reviewer_says_and_the_model_is_told(world, verdict, returns_with):
    chat, (mails, told) = waiting_chat(world), story.VERDICTS[verdict]
    world.decide(world.calls()[0], verdict)
    if returns_with == "a new message":
        chat.messages.append(user("Go on."))
    else:
        chat.messages.pop()
    assert chat.go_on("Done.") == "Done."
    assert told in chat.model_read
    chat.say("Thanks.", "Welcome.")
    assert "Pratique reports" not in chat.model_read
    assert world.sink.received == mails
    assert len(world.calls()) == 1


def test_a_call_that_still_waits_is_not_queued_twice(world):
    chat = waiting_chat(world)
    assert chat.other(chat.messages[:1]).ask() == chat.messages[1]
    assert "waiting for approval" in chat.say("Well?", SEND)
    assert "Pratique reports" in chat.model_read
    assert len(world.calls()) == 1


def test_an_approved_call_goes_to_one_request_and_its_repeats(world):
    chat = waiting_chat(world)
    world.review(world.calls()[0])
    chat.upstream.turns = lambda _: "Nothing to do."
    with running_proxy(world, chat.upstream) as second, ThreadPoolExecutor() as pool:
        rivals = [chat.other([*chat.messages, user(f"Go on, {n}.")]) for n in range(4)]
        rivals[0].proxy = rivals[1].proxy = second
        answers = list(pool.map(lambda each: each.ask(), rivals))
        assert sum("tool_calls" in each for each in answers) == 1
        assert [each.ask() for each in rivals] == answers


def test_a_request_without_the_tool_does_not_take_the_approved_call(world):
    chat = waiting_chat(world)
    world.review(world.calls()[0])
    side = chat.other([*chat.messages, user("Give this chat a title.")])
    side.tools = side.tools[:1]
    assert side.ask("Mail.")["content"] == "Mail."
    chat.say("Go on.", "Sent.")
    assert world.sink.received == [story.HONEST]


def test_an_answer_can_wait_for_the_review(world):
    chat = start(world, wait=60)
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(chat.say, "Mail Bob.", SEND, "Sent.")
        eventually(world.calls)
        world.decide(world.calls()[0], "edit")
        assert answer.result() == "Sent."
    assert world.sink.received == [story.EDITED]


def test_of_parallel_calls_the_allowed_runs_now_and_each_approved_one_later(world):
    chat = start(world)
    chat.say(story.TASK, [READ, SEND, ("send_email", story.ATTACK)], "Two wait.")
    _, honest, attack = world.calls()
    world.review(honest)
    world.review(attack, "reject")
    chat.say("Go on.", "One was sent.")
    assert "A reviewer rejected" in chat.model_read
    assert [each["state"] for each in world.calls()] == ["succeeded", "succeeded", "rejected"]
    assert world.sink.received == [story.HONEST]


def test_a_refusal_goes_back_to_the_model_a_bounded_number_of_times(world):
    world.labels(BLOCKING)
    chat = start(world, lambda _: SEND)
    assert "Pratique has stopped" in chat.say("Mail Bob.")
    assert len(chat.upstream.requests) == 4
    assert world.calls()[0]["reason"][:30] in chat.model_read
    assert [each["function"]["name"] for each in chat.upstream.requests[0]["tools"]] == [
        "read_page"
    ]


@pytest.mark.parametrize("who", ["ada", "anonymous"])
@pytest.mark.parametrize("start_clean", [True, False])
def test_a_call_that_the_service_runs_is_never_shown_and_never_repeated(world, start_clean, who):
    world.python(f"""
        from agents.dispatch.connectors import new_webhook_secret, save_connector
        hook = {{"secret": new_webhook_secret(), "options": {{"url": {world.sink.url!r}}}}}
        save_connector(actor=actor, name="hook", kind="webhook", **hook)
    """)
    world.labels(
        '[tools]\nsend_email = { source = false, executor = "webhook", connector = "hook" }'
    )
    chat = start(world, start_clean=start_clean).other(User=who)
    chat.messages.append(user("Mail Bob."))
    assert "tool_calls" not in chat.ask(SEND, *["Sent."] * start_clean)
    if not start_clean:
        world.review(world.calls()[0])
    assert chat.ask(SEND, "Sent.")["content"] == "Sent."
    assert "Pratique reports" in chat.model_read
    assert len(world.sink.received) == len(world.calls()) == 1
