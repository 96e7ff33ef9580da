import pytest

from support.hook_events import LABELS, ClaudeCode, Codex, Cursor


def _chat(kind, world):
    world.labels(LABELS.replace("HOST", kind.host).replace("SHELL", kind.shell))
    (folder := world.folder / "project").mkdir()
    return kind(folder, {"PRATIQUE_URL": world.url, "PRATIQUE_KEY": world.key})


@pytest.fixture
def claude(world):
    return _chat(ClaudeCode, world)


@pytest.fixture
def codex(world):
    return _chat(Codex, world)


@pytest.fixture
def cursor(world):
    return _chat(Cursor, world)
