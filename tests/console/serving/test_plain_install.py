"""An install with no extras, in a new environment, on PostgreSQL and Redis.

The other tests run beside the development tools, whose dependencies can hide a missing one.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.support.cast import MAIL
from tests.support.dispatch import Team, keys

ROOT = Path(__file__).parents[3]
pytestmark = [pytest.mark.postgresql, pytest.mark.install]

IMPORT_EVERYTHING = """
import importlib, pkgutil
EMBEDDINGS = ("memory.search.backlog", "memory.search.hybrid", "memory.search.vectors")
for name in ("agents", "memory", "console"):
    for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
        if not module.name.startswith((*EMBEDDINGS, "console._")):
            importlib.import_module(module.name)
"""


def with_pip(venv):
    """With the newest version of each dependency."""
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin/pip", "install", "--quiet", "."], cwd=ROOT, check=True)


def as_the_image_does(venv):
    """The Dockerfile's own command, on the files that .dockerignore lets through."""
    context = venv.with_name("context")
    context.mkdir()
    for name in re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, context / name)
    command = re.search(r"^RUN python (.*?[^\\])$", (ROOT / "Dockerfile").read_text(), re.M | re.S)
    places = {"/src": str(context), "/opt/pratique": str(venv)}
    local = re.sub("|".join(places), lambda found: places[found[0]], command[1])
    subprocess.run(["sh", "-ec", f'"$0" {local}', sys.executable], check=True)


@pytest.mark.parametrize("install", [with_pip, as_the_image_does])
def test_it_serves_and_delivers_approved_calls(
    install, make_stack, smtp_server, listener, eventually, tmp_path
):
    install(venv := tmp_path / "venv")
    stack = make_stack(serve=False, migrated=False)
    stack.command = [venv / "bin/pratique"]
    stack.cli("check")
    stack.cli("shell", "--no-imports", "--command", IMPORT_EVERYTHING)
    stack.start_server()
    stack.start_worker()

    team = Team(stack, smtp_server, listener)
    mail, hook = team.approved("mail"), team.approved("hook")
    eventually(lambda: team.states(mail, hook) == ["succeeded"] * 2)
    assert [message["Subject"] for message in smtp_server.messages] == [MAIL["subject"]]
    assert keys(listener) == {hook: 1}
    with httpx.Client(base_url=stack.url, follow_redirects=True, trust_env=False) as client:
        assert 'type="password"' in client.get("/", timeout=60).text
        eventually(lambda: client.get("/readyz").raise_for_status().json()["worker"] == "ok")
    assert "Traceback" not in stack.log
