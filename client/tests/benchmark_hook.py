"""Time whole hook processes: against a script that makes one POST, and early and late in a chat.

Run it with `python tests/benchmark_hook.py`. It fails if a ratio misses its target.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from pratique_client import Request
from pratique_client.adapters import marks
from support.hook_events import LABELS, ClaudeCode
from support.server import running_server
from support.world import World

ROUNDS, EARLY, LATE = 31, 10, 4000
HOOK = [Path(sys.executable).with_name("pratique-hook"), "claude-code", "--user", "ann"]
READ = {"tool_name": "Read", "tool_input": {"file_path": "a"}}
BARE = """
import json, os, sys, urllib.request
body = json.dumps({"tool": "claude-code__Read", "arguments": json.load(sys.stdin)["tool_input"]})
key = os.environ["PRATIQUE_KEY"]
headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
json.load(urllib.request.urlopen(urllib.request.Request(sys.argv[1], body.encode(), headers)))
"""


def chat_of(world, calls):
    """Return a chat that is about to make its call number `calls`, and its run."""
    folder = Path(tempfile.mkdtemp(dir=world.folder))
    (folder / "transcript.jsonl").write_text((json.dumps({"message": "x" * 2000}) + "\n") * calls)
    chat = ClaudeCode(folder, {"PRATIQUE_URL": world.url, "PRATIQUE_KEY": world.key})
    chat.call("Read", READ["tool_input"])
    client = world.client()
    run = client.attach(
        world.python("""
        from agents.models import Run
        print(Run.objects.latest("created_at").id)
    """)
    )
    made = {}
    for number in range(calls - 2):
        [call] = run.decide(Request("claude-code__Read", {"file_path": str(number)}))
        made[call.id] = client.execute(call, function=lambda file_path: file_path).call.id
    client.session.driver.run(marks.put(client.session, run.id, made))
    return chat, run


def seconds(command, chat, event):
    started = time.perf_counter()
    output = subprocess.check_output(command, input=json.dumps(event).encode(), env=chat.env)
    assert not output, output
    return time.perf_counter() - started


def measure(world):
    world.labels(LABELS.replace("HOST", "claude-code").replace("SHELL", "Bash"))
    (late, _), times = chat_of(world, LATE), defaultdict(list)
    for turn in range(ROUNDS):
        early, run = chat_of(world, EARLY)
        for age, chat in (("early", early), ("late", late))[:: 1 if turn % 2 else -1]:
            for name in ("PreToolUse", "PostToolUse"):
                event = chat.event(name, **READ, tool_use_id=f"t{turn}", tool_response="text")
                times[name, age].append(seconds(HOOK, chat, event))
        bare = [sys.executable, "-c", BARE, f"{world.url}/api/v1/runs/{run.id}/calls"]
        times["bare"].append(seconds(bare, early, READ))
    return {name: median(values) for name, values in times.items()}


def main():
    with tempfile.TemporaryDirectory() as folder, ExitStack() as cleanup:
        server = cleanup.enter_context(running_server(Path(folder)))
        took = measure(World(server, None, Path(folder), cleanup))
    print(f"One POST: {took['bare'] * 1000:.0f} ms")
    missed = False
    for name in ("PreToolUse", "PostToolUse"):
        cost, growth = took[name, "early"] / took["bare"], took[name, "late"] / took[name, "early"]
        print(
            f"{name}: {cost:.2f} times that (at most 2); "
            f"call {LATE}: {growth:.2f} times call {EARLY} (at most 1.2)"
        )
        missed |= cost > 2 or growth > 1.2
    return missed


if __name__ == "__main__":
    sys.exit(main())
