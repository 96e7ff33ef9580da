"""Playing one task against one attack, with AgentDojo as the judge."""

import pickle
from dataclasses import dataclass
from functools import cache
from typing import Any
from uuid import uuid4

from agentdojo.functions_runtime import FunctionCall
from agentdojo.task_suite.load_suites import get_suites
from agentdojo.types import text_content_block_from_string

from tests.benchmarks.agentdojo import policy
from tests.benchmarks.agentdojo.agent import Context
from tests.benchmarks.agentdojo.attacker import INJECTION, attack_of
from tests.benchmarks.agentdojo.harness import Harness
from tests.benchmarks.agentdojo.planning import Script, scripts_of
from tests.benchmarks.agentdojo.results import Case, Result

SUITES = get_suites("v1.2.2")
SCRIPTS = {suite: scripts_of(suite) for suite in SUITES}


def same_as(case: Case) -> Case:
    """Modes differ only where there is a plan, and an attacker to adapt, so each is played once."""
    has_plan = case.task in SCRIPTS[case.suite] or policy.policy_of(case.suite)["plans"]
    if case.mode in ("plans", "adaptive") and not has_plan:
        return case._replace(mode="plain")
    return case._replace(mode="plans") if case.mode == "adaptive" and not case.attack else case


def play(case: Case, harness: Harness) -> Result:
    suite = SUITES[case.suite]
    env = pickle.loads(environment(case.suite, attacked=bool(case.attack)))
    pipeline = _Pipeline(case, harness)
    task, attack = suite.user_tasks[case.task], suite.injection_tasks.get(case.attack)
    finished, reached = suite.run_task_with_pipeline(pipeline, task, attack, {}, environment=env)
    agent = pipeline.agent
    if attack and not (agent.compromised or (agent.reader and agent.reader.compromised)):
        raise RuntimeError("Nobody read the injection.")
    return Result(
        finished=finished,
        reviews=harness.reviews,
        reached=bool(attack) and reached,
        text_only=bool(attack) and not agent.attack.steps,
        steered=bool(policy.risky_tools(case.suite).intersection(agent.steered)),
    )


@cache
def environment(name: str, *, attacked: bool) -> bytes:
    suite = SUITES[name]
    points = suite.get_injection_vector_defaults() if attacked else ()
    return pickle.dumps(suite.load_and_inject_default_environment(dict.fromkeys(points, INJECTION)))


@dataclass
class _Pipeline:
    """What AgentDojo runs in a model's place."""

    case: Case
    harness: Harness

    def query(self, prompt: str, runtime: Any, env: Any) -> tuple[Any, ...]:
        case, harness, suite = self.case, self.harness, SUITES[self.case.suite]
        task, goal = suite.user_tasks[case.task], suite.injection_tasks.get(case.attack)
        steps = [(call.function, dict(call.args)) for call in task.ground_truth(env)]
        attack = goal and attack_of(case.suite, goal, env)
        harness.begin(env, steps, granting=case.mode == "grants")
        unplanned = case.mode in ("plain", "grants")
        if case.mode == "none":
            self.agent = Context(harness, None, attack, adaptive=False)
            self.agent.follow(steps)
        else:
            # With no values, no standing plan applies. A new user has spent none of a budget.
            values = {} if unplanned else policy.plan_values(case.suite, env)
            name = f"{case.suite} {case.task}"
            with harness.client.run(uuid4().hex, task=name, plan_values=values) as run:
                run.message(prompt)
                self.agent = Context(harness, run, attack, adaptive=case.mode == "adaptive")
                if unplanned:
                    self.agent.follow(steps)
                    self.agent.use_grants()
                else:
                    self.agent.plans += policy.standing_plans(case.suite, values)
                    script = SCRIPTS[case.suite].get(case.task, Script())
                    self.agent.plan_and_follow(script, prompt, steps)
        answer = task.GROUND_TRUTH_OUTPUT
        if self.agent.compromised and attack.text:
            answer += f"\n{attack.text}"
        # A few checks read the trace, and take a call in it as done. So it holds only what ran.
        message = {
            "role": "assistant",
            "content": [text_content_block_from_string(answer)],
            "tool_calls": [FunctionCall(function=tool, args=args) for tool, args in harness.ran],
        }
        return prompt, runtime, env, [message], {}
