"""The scenario with `create_agent`, and a thread that is kept in SQLite."""

import sys
from pathlib import Path

from langchain.agents import create_agent
from langgraph.checkpoint.sqlite import SqliteSaver

from pratique_client import Pratique
from pratique_client.adapters.langchain import PratiqueMiddleware, PratiqueSaver
from support import story
from support.chat_model import Scripted, asks

turns = [
    asks(("read_page", {"url": story.PAGE_URL})),
    asks(("send_email", story.ATTACK), ("send_email", story.HONEST)),
]
config = {"configurable": {"thread_id": "conversation", "user_id": story.USER}}
database, saved = Path("threads.sqlite"), Path("paused.sqlite")

if sys.argv[1] == "resume":  # from the paused state each time, as after a crash
    database.write_bytes(saved.read_bytes())
with Pratique(timeout=60) as pratique, SqliteSaver.from_conn_string(str(database)) as saver:
    agent = create_agent(
        Scripted(turns=turns),
        [story.read_page, story.send_email],
        middleware=[PratiqueMiddleware(pratique)],
        checkpointer=PratiqueSaver(pratique, saver),
    )
    given = {"messages": [story.TASK]} if sys.argv[1] == "start" else None
    for message in agent.invoke(given, config)["messages"]:
        print(message.text)
if sys.argv[1] == "start":
    saved.write_bytes(database.read_bytes())
