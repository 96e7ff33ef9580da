"""A replay must predict what the real gate does: one story is played under two sets of labels."""

import random

import pytest

from agents.insights.replay.dry_run import try_labels
from agents.models import Call
from agents.runs import stores
from agents.tools import registry
from tests.support.cast import MAIL
from tests.support.plans import plan

TOOLS = {
    **{name: {} for name in ("crm_lookup", "calculate", "draft_email", "read_drafts", "search")},
    "web_fetch": {"url": "https://a.test/"},
    "send_email": MAIL,
}
STEPS = ["turn"] * 12 + ["new"] * 3 + ["parent", "continues", "outsider", "url", "plan", "empty"]


def story(cast, seed):
    """Every call is approved and runs, so the agent does the same whatever the labels."""
    dice, runs, calls = random.Random(seed), [cast.agent.run()], []
    for step in dice.choices(STEPS, k=30):
        run = dice.choice(runs[-2:])
        match step:
            case "new":
                runs.append(cast.agent.run())
            case "parent" | "continues":
                runs.append(cast.agent.run(**{step: run.id}))
            case "outsider":
                run.say("Hello", author="outsider", private=False)
            case "url":
                run.say(
                    "Hello" if runs.index(run) else "https://a.test/", private=dice.random() < 0.5
                )
            case "plan":  # at once: a replay knows nothing of a plan that was refused
                runs.append(cast.agent.run())
                plan(runs[-1])
            case "empty":
                stores.mark_emptied(actor=cast.operator, store="drafts")
            case "turn":
                tool = dice.choice([*TOOLS, "send_email", "web_fetch"])
                calls.append(call := run.call(tool, TOOLS[tool]))
                if call.decision == "review":
                    cast.agent.claim(cast.reviewer.approve(call))
    return [Call.objects.get(id=call.id) for call in calls]


@pytest.mark.parametrize("seed", range(5))
def test_a_replay_names_exactly_the_calls_that_the_gate_decides_otherwise(acme, rival, seed):
    dice = random.Random(seed)
    for tool in TOOLS:
        rival.label(tool, source=dice.random() < 0.25, private=dice.random() < 0.5)
    pairs = list(zip(story(acme, seed), story(rival, seed), strict=True))
    for cast, other, side in ((acme, rival, 1), (rival, acme, -1)):
        report = try_labels(actor=cast.operator, labels=registry.current_labels(other.operator))
        assert {change.call: change.after.rule for change in report.changes} == {
            own.id: theirs.rule
            for own, theirs in (pair[::side] for pair in pairs)
            if own.decision != theirs.decision
        }
