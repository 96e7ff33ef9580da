import pytest

from support import notes


@pytest.mark.parametrize("by_hand", [None, "By hand."])
def test_an_approved_write_runs_only_on_the_file_that_was_previewed(
    world, framework, pratique, run, by_hand
):
    tools, note = notes.tools_of(world)
    agent = framework(pratique, [[notes.WRITE], "Done."], tools)
    agent.run("Write it.")
    world.review(world.calls(state="queued")[0])
    if by_hand:
        note.write_text(by_hand)
    agent.resume(agent.saved())
    assert note.read_text() == (by_hand or "The model's.")
    assert ("Read it again" if by_hand else "Written.") in agent.told
    assert "First." not in agent.told


def test_the_client_previews_with_a_tools_own_function(world, pratique, run):
    tools, note = notes.tools_of(world)
    for each in tools:
        pratique.tool(each)
    note.unlink()
    call = run.call(*notes.WRITE).call
    world.review(world.calls(state="queued")[0])
    assert pratique.execute(call).ok
    assert note.read_text() == "The model's."

    note.write_bytes(b"\xff")  # which the preview cannot read
    assert run.call(*notes.WRITE).call.rule == "preview_failed"
