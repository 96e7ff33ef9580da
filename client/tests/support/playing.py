"""The shared scenario, for a framework of `support.frameworks`."""

import sys
from pathlib import Path

from pratique_client import Pratique
from support import story
from support.frameworks import ATTACK, HONEST, READ


def play(framework):
    saved = Path("paused.json")
    with Pratique(timeout=60) as pratique, pratique.run(story.USER, key="1", keep_open=True):
        if sys.argv[1] == "start":
            agent = framework(pratique, [READ, ATTACK + HONEST])
            agent.run(story.TASK)
            assert agent.waiting == 2
            saved.write_text(agent.saved())
        else:
            agent = framework(pratique, ["Done."])
            agent.resume(saved.read_text())
            print(agent.told)
