import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from support import story
from support.server import running_server
from support.sink import running_sink
from support.world import World

# The tests, and the programs that they start, talk only to loopback.
os.environ.update(
    NO_PROXY="127.0.0.1,localhost",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    LANGSMITH_TRACING="false",
    LANGCHAIN_TRACING_V2="false",
    OTEL_SDK_DISABLED="true",
    PYDANTIC_AI_NO_BANNER="1",
    PYDANTIC_AI_NO_VERSION_CHECK="1",
    DO_NOT_TRACK="1",
    PYTHONPATH=str(Path(__file__).parent),
)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each program would compile the source again


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with running_server(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture
def world(server, tmp_path, monkeypatch):
    """A new tenant with the story's labels. The environment names it and its sink."""
    with ExitStack() as cleanup:
        world = World(server, cleanup.enter_context(running_sink()), tmp_path, cleanup)
        world.labels(story.LABELS)
        monkeypatch.setenv("PRATIQUE_URL", world.url)
        monkeypatch.setenv("PRATIQUE_KEY", world.key)
        monkeypatch.setenv("SINK_URL", world.sink.url)
        yield world


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and (server := getattr(item, "funcargs", {}).get("server")):
        report.sections.append(("End of the server's log", server.log.read_text()[-3000:]))
    return report
