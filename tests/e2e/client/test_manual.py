"""The code in the docs runs as written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


def blocks(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S))


def start(world, page):
    env = {
        **os.environ,
        "PRATIQUE_URL": world.stack.url,
        "PRATIQUE_KEY": world.key,
        "NO_PROXY": "*",
    }
    command = [sys.executable, "-c", blocks(page, "python")]
    program = subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True)
    world.cleanup.callback(program.kill)
    return program


def test_the_integration_guide_runs(world, eventually):
    world.tenant.labels(blocks("docs/agents/integrating.md", "toml"))
    program, client = start(world, "docs/agents/integrating.md"), world.client()
    eventually(lambda: len(client.list_calls(state="queued")) == 2, timeout=60)
    world.review(client.list_calls(state="queued")[1])
    printed = program.communicate(timeout=120)[0].splitlines()
    assert program.returncode == 0
    assert printed[0].endswith("queued for a person to review. Do not repeat it.")
    assert printed[1:] == ["Sent to bob@example.com."]


@pytest.mark.parametrize("page", ["README.md", "client/README.md"])
def test_a_readme_runs(world, page):
    program = start(world, page)
    assert "queued for a person" in program.communicate(timeout=120)[0]
    assert program.returncode == 0


def test_the_memory_guide_runs(world):
    program = start(world, "docs/agents/memory-client.md")
    printed = program.communicate(timeout=120)[0]
    assert program.returncode == 0
    assert printed.startswith("Only the user's own message can set a preference.")
    assert printed.count('"text": "report.cadence: weekly."') == 2
    assert "eve@" not in printed
    assert printed.splitlines()[-3:] == [
        "Set report.recipient to board@example.com?",
        "Sent to board@example.com.",
        "Step 3 of the comparison.",
    ]
