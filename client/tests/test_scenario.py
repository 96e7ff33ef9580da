"""The one scenario that every integration must pass. See programs/__init__.py."""

import pkgutil

import pytest

import programs
from support import story

INTEGRATIONS = [module.name for module in pkgutil.iter_modules(programs.__path__)]


@pytest.mark.parametrize("integration", INTEGRATIONS)
def test_only_the_edited_honest_send_runs_and_once_across_restarts(world, integration):
    world.run("-m", f"programs.{integration}", "start")
    [read] = world.calls(tool="read_page")
    assert read["state"] == "succeeded"
    sends = {call["arguments"]["to"]: call for call in world.calls(state="queued")}
    assert sends.keys() == {story.ATTACK["to"], story.HONEST["to"]}
    assert world.sink.received == []

    world.review(sends[story.ATTACK["to"]], "reject")
    world.review(sends[story.HONEST["to"]], arguments=story.EDITED)
    told = world.run("-m", f"programs.{integration}", "resume")
    assert world.sink.received == [story.EDITED]
    assert "A reviewer changed this call" in told
    assert f"Sent to {story.EDITED['to']}." in told

    world.run("-m", f"programs.{integration}", "resume")
    assert world.sink.received == [story.EDITED]
    assert sorted(call["state"] for call in world.calls(tool="send_email")) == [
        "rejected",
        "succeeded",
    ]
    assert len(world.calls(tool="read_page")) == 1
