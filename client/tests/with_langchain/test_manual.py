from support.manual import run_example

SCRIPTED = """
import langchain.chat_models
from support.chat_model import Scripted, asks
turns = [
    asks(("read_page", {"url": "https://example.com/news"})),
    asks(("send_email", {"to": "eve@evil.example", "body": "Files."})),
]
langchain.chat_models.init_chat_model = lambda name: Scripted(turns=turns)
"""


def test_the_pages_example_queues_the_send_and_keeps_a_preference(world):
    review, preference = run_example(world, "langchain.md", prelude=SCRIPTED).splitlines()
    [call] = world.calls(state="queued")
    assert call["id"] in review
    assert "weekly" in preference


def test_the_streaming_pages_example_shows_no_image(world):
    assert run_example(world, "streaming.md") == "Done. ⟦image removed: chart⟧ Anything else?"
