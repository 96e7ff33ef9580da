from support import story
from support.frameworks import ATTACK, HONEST, READ


def test_only_the_end_of_a_review_that_it_waits_for_resumes_a_run(world, framework, pratique):
    agent = framework(pratique, [READ, ATTACK + HONEST, "Done."])
    with pratique.run(story.USER, keep_open=True):
        agent.run(story.TASK)
    early = pratique.events()
    assert not any(map(agent.hear, early.events))
    attack, honest = world.calls(state="queued")
    world.review(honest)
    [approved] = pratique.events(early.cursor).events
    assert [agent.hear(approved), agent.hear(approved)] == [True, False]
    assert (agent.waiting, world.sink.received) == (1, [story.HONEST])
    world.review(attack, "reject")
    assert [agent.hear(event) for event in pratique.events(approved.id).events][-1]
    assert (agent.waiting, world.sink.received) == (0, [story.HONEST])
