"""The time that the proxy adds to a chat's 200th turn, against its 10th.

In client/: PYTHONPATH=tests .venv/bin/python tests/proxy/benchmark.py
"""

import json
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from support import story
from support.proxy_chat import HTTP, READ, running_proxy, start, user
from support.server import running_server
from support.world import World

TARGET, SAMPLES = 1.5, 30


def model(body):
    return READ if len(body["messages"]) % 4 == 1 else "The page lists prices. " * 10


def turn(chat):
    """Take a turn, and return how much longer it took than the same request sent upstream."""
    if not chat.messages or chat.messages[-1]["role"] != "tool":
        chat.messages.append(user(f"Read the vendor's page again, as of {time.time()}."))
    content, seconds = json.dumps(chat.body()), []
    for server in (chat.upstream, chat.proxy):
        url, started = f"{server.url}/v1/chat/completions", time.perf_counter()
        response = HTTP.post(url, content=content, headers={"Content-Type": "application/json"})
        seconds.append(time.perf_counter() - started)
    chat.keep(response.json()["choices"][0]["message"])
    return seconds[1] - seconds[0]


def added(world, chat, *, cold):
    """Return the mean time added to a turn with a call and one without, in a fork of the chat."""
    fork, times = chat.other(chat.messages), []
    for _ in range(2):
        with ExitStack() as stack:
            if cold:
                fork.proxy = stack.enter_context(running_proxy(world, chat.upstream))
                HTTP.get(f"{fork.proxy.url}/healthz")
            times.append(turn(fork))
    return statistics.mean(times)


def main():
    with tempfile.TemporaryDirectory() as name, ExitStack() as cleanup:
        server = cleanup.enter_context(running_server(Path(name)))
        world = World(server, None, Path(name), cleanup)
        world.labels(story.LABELS)
        long = start(world, model)
        short = long.other()
        for chat, turns in ((short, 10), (long, 200)):
            for _ in range(turns):
                turn(chat)
        ratios = []
        for cold in (False, True):
            pairs = [
                (added(world, short, cold=cold), added(world, long, cold=cold))
                for _ in range(SAMPLES)
            ]
            early, late = (1000 * statistics.median(each) for each in zip(*pairs, strict=True))
            ratios.append(late / early)
            kind = "A new process" if cold else "One process"
            print(f"{kind}: {early:.1f} ms at turn 10, {late:.1f} at turn 200: {ratios[-1]:.2f}")
    return max(ratios) > TARGET


if __name__ == "__main__":
    sys.exit(main())
