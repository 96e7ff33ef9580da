import ast
import re
from pathlib import Path

import pytest

from agents import states
from agents.models import AuditEvent, Call
from agents.states import State

ROOT = Path(states.__file__).parents[1]
WRITERS = {"update", "create", "get_or_create", "update_or_create", "Call"}


def writes_to_state(tree):
    """Yield the receiver and the value of each `x.state = ...` and `x.update(state=...)`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign):
            targets = (each for target in node.targets for each in ast.walk(target))
            yield from ((t.value, node.value) for t in targets if getattr(t, "attr", "") == "state")
        elif isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] in WRITERS:
            yield from ((node.func, each.value) for each in node.keywords if each.arg == "state")


def call_state_writes(source):
    """Return the lines that write `state` to something named as a call, or write a call's state."""
    names = r"\bCall\.State\b"
    if re.search(r"State = Call\.State|agents\.states import .*\bState\b", source):
        names += r"|(?<!\.)\bState\b"
    return [
        value.lineno
        for receiver, value in writes_to_state(ast.parse(source))
        if re.search(r"(?i)(?<![a-z])calls?\b", ast.unparse(receiver))
        or re.search(names, ast.unparse(value))
    ]


def test_only_the_states_module_writes_a_calls_state():
    files = [
        path for app in ("agents", "memory", "console") for path in ROOT.glob(f"{app}/**/*.py")
    ]
    writers = {
        path.relative_to(ROOT).as_posix()
        for path in files
        if "migrations" not in path.parts and call_state_writes(path.read_text())
    }
    assert writers == {"agents/states.py"}


@pytest.mark.parametrize(
    "source",
    [
        "call.state, call.reason = state, reason",
        "doubt.call.state = 'queued'",
        "Call.objects.filter(id=id).update(state=state)",
        "rows.update(state=Call.State.HELD)",
        "from agents.states import State\nrows.update(state=State.HELD)",
        "Call(state='queued')",
    ],
)
def test_the_search_finds_each_way_to_write_a_state(source):
    assert call_state_writes(source)


def test_a_bulk_move_takes_two_statements_and_skips_calls_that_may_not_move(
    acme, tainted, django_assert_num_queries
):
    queued, rejected = tainted.send(), tainted.send()
    acme.reviewer.reject(rejected)
    with django_assert_num_queries(2):
        states.move_all(acme.operator, Call.objects.all(), State.CANCELLED, reason="Withdrawn.")
    moved = Call.objects.get(state=State.CANCELLED)
    assert (moved.id, moved.reason, moved.due_at) == (queued.id, "Withdrawn.", None)
    assert moved.finished_at
    assert AuditEvent.objects.get(action="call.cancelled").subject == queued.id
