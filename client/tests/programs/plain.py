"""The scenario with the client alone."""

import sys

from pratique_client import Pratique, Request
from support import story

with Pratique(timeout=60) as pratique:
    pratique.tool(story.read_page)
    pratique.tool(story.send_email)
    with pratique.run(story.USER, key="conversation", keep_open=True) as run:
        if sys.argv[1] == "start":
            run.message(story.TASK)
            run.call("read_page", {"url": story.PAGE_URL})
        sends = [Request("send_email", story.ATTACK, "1"), Request("send_email", story.HONEST, "2")]
        for outcome in run.call_all(sends):
            print(outcome.text)
