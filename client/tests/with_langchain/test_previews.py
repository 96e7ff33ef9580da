import pytest

from support import notes
from support.chat_model import asks
from support.graphs import told


@pytest.mark.parametrize("by_hand", [None, "By hand."])
def test_an_approved_write_runs_only_on_the_file_that_was_previewed(world, either, by_hand):
    tools, note = notes.tools_of(world)
    agent = either(asks(notes.WRITE), tools=tools)
    agent.ask()
    world.review(world.calls(state="queued")[0])
    if by_hand:
        note.write_text(by_hand)
    [answer] = told(agent.resume())
    assert note.read_text() == (by_hand or "The model's.")
    assert ("Read it again" if by_hand else "Written.") in answer
