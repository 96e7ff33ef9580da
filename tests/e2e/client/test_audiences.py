"""Stating who may learn a text, and keeping from the model what its user may not learn."""

import asyncio

import pytest

from pratique_client import ApiError, Output, Request, Rule, Source, TextWithheld, ToolFailed
from pratique_client.errors import WITHHELD

ADA, FAY, SECRET = "ada@acme.test", "fay@acme.test", "4 Elm Road"
POLICY = """
[tools.order]
source = false
sink_risk = "low"

[tools.send]
source = false
private = false
recipient_arguments = ["to"]
open_arguments = ["body"]
"""
STATING = {
    "whole": lambda who: Output(SECRET, audience=[who]),
    "item": lambda who: Output(sources=[Source("Open."), Source(SECRET, audience=[who])]),
    "nested": lambda who: {"orders": [Source(SECRET, audience=who)]},
    "past_one_report": lambda who: Output(
        sources=[*[Source("Open.")] * 100, Source(SECRET, audience=[who])]
    ),
}


@pytest.fixture
def run(world, pratique):
    world.tenant.labels(POLICY)

    @pratique.tool
    def order(who: str, how: str = "whole"):
        if how == "error":
            raise ToolFailed(SECRET, audience=[who])
        return STATING[how](who)

    with pratique.run("ada", addresses=[ADA]) as run:
        yield run


def assert_withheld(outcome):
    assert (outcome.withheld, outcome.text, outcome.value) == (True, WITHHELD, None)
    assert SECRET not in repr([outcome, outcome.error.__cause__, outcome.error.__context__])


def as_an_old_service(world):
    def older(answer):
        for each in (answer, *answer.get("calls", ())):
            each.pop("withhold", None)
        return answer

    world.wire.rewrite("", older)


@pytest.mark.parametrize("how", [*STATING, "error"])
def test_a_result_is_shown_only_if_its_audience_has_the_user_and_then_limits_calls(
    pratique, run, how
):
    hidden = run.call("order", {"who": FAY, "how": how})
    assert_withheld(hidden)
    assert_withheld(pratique.execute(hidden.call.id))
    assert SECRET in run.call("order", {"who": ADA, "how": how}).text
    assert run.call("send", {"to": FAY}).call.rule == "outside_audience"
    assert run.call("send", {"to": ADA}).ok


def test_an_async_guarded_function_raises_in_place_of_returning(world, run):
    async def main():
        async with world.async_process().pratique as pratique:

            @pratique.tool
            async def order():
                return Output(SECRET, audience=[FAY])

            async with pratique.run("ada", addresses=[ADA]):
                await order()

    with pytest.raises(TextWithheld, match="its result is withheld"):
        asyncio.run(main())


def test_an_approved_calls_result_is_withheld_too(world, pratique, run):
    world.tenant.labels("[tools.order]\nsource = false\nalways_review = true\npublishes_to = []")
    world.review(run.call("order", {"who": FAY}).call)
    [outcome] = pratique.execute_approved()
    assert_withheld(outcome)


def test_whoever_runs_a_leased_call_itself_is_told_by_an_exception(pratique, run):
    [call] = run.decide(Request("order", {"who": FAY}))
    pratique.lease(call)
    with pytest.raises(TextWithheld):
        pratique.report(call.id, Output(SECRET, audience=[FAY]))


def test_an_audience_that_cannot_be_checked_withholds_and_is_reported_later(world, pratique, run):
    world.wire.cut("/result")
    outcome = run.call("order", {"who": ADA})
    assert_withheld(outcome)
    world.wire.mend()
    pratique.flush()
    assert pratique.execute(outcome.call.id).text == SECRET


def test_a_retried_report_is_still_withheld(world, run):
    world.wire.lose_one_answer("/result")
    assert_withheld(run.call("order", {"who": FAY}))


def test_a_malformed_audience_withholds_the_result_but_records_that_the_call_ran(world, run):
    outcome = run.call("order", {"who": "not an address"})
    assert_withheld(outcome)
    assert world.stored(outcome.call)["state"] == "succeeded"


def test_an_old_service_is_not_sent_a_result_that_states_an_audience(world, run):
    as_an_old_service(world)
    outcome = run.call("order", {"who": ADA})
    assert_withheld(outcome)
    assert world.stored(outcome.call)["result"]["text"] == WITHHELD
    assert run.call("send", {"to": ADA}).text == f"Sent to {ADA}"
    with pytest.raises(TextWithheld):
        run.message(SECRET, audience=[ADA])


def test_messages_and_content_state_audiences(run):
    with pytest.raises(TextWithheld):
        run.content("retrieval", Source("Open."), Source(SECRET, audience=[FAY]))
    with pytest.raises(TextWithheld):
        run.content("retrieval", Source(SECRET), audience=[FAY])
    run.message(SECRET, audience=["user"])
    assert run.call("send", {"to": FAY}).call.rule == "outside_audience"
    with pytest.raises(ApiError, match="audience"):
        run.message(SECRET, audience=["not an address"])


def test_a_plan_may_keep_to_the_audience_and_to_some_hosts(run):
    run.plan("send", {"to": Rule.within_audience(), "body": Rule.links_to("acme.test")}, uses=9)
    run.message("Where is my order?", author="outsider", audience=[ADA, FAY])
    tries = [(FAY, "https://acme.test/1"), (FAY, "https://evil.test/"), ("eve@evil.test", "Hi")]
    assert [run.call("send", {"to": to, "body": body}).ok for to, body in tries] == [
        True,
        False,
        False,
    ]
