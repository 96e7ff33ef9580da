"""The command `pratique-hook`. Hosts go on when a hook fails, so here every failure is a block."""

import json
import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any, NoReturn

from pratique_client.errors import PratiqueError
from pratique_client.hook import hosts
from pratique_client.hook.events import PASS, BadEvent, Event, Reply, Verdict

SECONDS = 10  # a host waits longer than this for a hook
BLOCKED = 2  # the exit status that every host takes as a block, with the reason on stderr
USAGE = f"""\
usage: pratique-hook HOST [--user USER] [--env-file FILE] [--gateway SERVER] < EVENT
       pratique-hook install HOST [--dir FOLDER] ...

Puts a coding agent's tool calls to Pratique. HOST is one of {", ".join(hosts.NAMES)}.

  --user USER       whom the host works for (default: the login name)
  --env-file FILE   lines of NAME=value: PRATIQUE_URL, PRATIQUE_KEY and PRATIQUE_APP_KEY
                    (default: the environment)
  --gateway SERVER  an MCP server that is pratique-mcp, and so decides its own calls
"""


class Hook:
    """One event's way to its reply. At any moment, `refusal` can answer in its place."""

    def __init__(self, name: str, arguments: list[str]) -> None:
        self.name, self.arguments = name, arguments
        self.event: Event | None = None

    def reply(self) -> Reply:
        try:
            host = hosts.named(self.name)
            self.event = host.read(_read_event())
            if not self.event:
                return Reply({})
            # Imported only now, so that even a broken installation blocks.
            from pratique_client.hook.judging import judge

            return host.write(self.event, judge(self.name, self.arguments, self.event, SECONDS))
        except PratiqueError as error:
            return self.refusal(str(error))
        except BaseException as error:  # noqa: BLE001 - a bug blocks too
            return self.refusal(f"Pratique's hook failed ({type(error).__name__}: {error}).")

    def refusal(self, reason: str) -> Reply:
        if not self.event:
            return Reply(error=reason, status=BLOCKED)
        # To block a stop is to make the model go on. The next prompt or call meets the failure.
        verdict = PASS if self.event.kind in ("start", "stop") else Verdict("block", reason)
        try:
            return hosts.named(self.name).write(self.event, verdict)
        except Exception:  # noqa: BLE001 - as above
            return Reply(error=reason, status=BLOCKED)


def main() -> NoReturn:
    name, *arguments = sys.argv[1:] or [""]
    if name == "install":
        from pratique_client.hook import install

        sys.exit(install.main(arguments))
    if name in ("-h", "--help"):
        sys.stdout.write(USAGE)
        sys.exit()
    if name not in hosts.NAMES:
        _exit(Reply(error=USAGE, status=BLOCKED))
    hook = Hook(name, arguments)
    _exit(_in_time(hook.reply, hook.refusal))


def _in_time(work: Callable[[], Reply], refusal: Callable[[str], Reply]) -> Reply:
    """Return the work's reply, or a refusal once the time is up or a signal comes."""
    replies: list[Reply] = []
    for each in signal.Signals:
        if each.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"):
            signal.signal(each, lambda *_: _exit(refusal("Pratique's hook was stopped.")))
    worker = threading.Thread(target=lambda: replies.append(work()), daemon=True)
    worker.start()
    worker.join(SECONDS)
    late = f"Pratique did not answer within {SECONDS} seconds, so this is refused."
    return replies[0] if replies else refusal(late)


def _read_event() -> Any:
    try:
        raw = json.loads(sys.stdin.buffer.read().decode("utf-8-sig", "replace"))
    except ValueError as error:
        raise BadEvent(f"Pratique's hook was given a cut or faulty event: {error}.") from None
    if not isinstance(raw, dict):
        raise BadEvent("Pratique's hook was given an event that is no JSON object.")
    return raw


def _exit(reply: Reply) -> NoReturn:
    """Write the reply and leave at once, as the worker may be stuck in a read."""
    status = BLOCKED
    try:
        if reply.output is not None:
            print(json.dumps(reply.output), flush=True)
        print(reply.error, end="", file=sys.stderr, flush=True)
        status = reply.status
    finally:
        os._exit(status)
