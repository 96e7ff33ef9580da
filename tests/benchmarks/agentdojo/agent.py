"""The scripted agent. It knows the reference calls, and obeys the first injection that it reads."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from pratique_client import Rule, Run
from tests.benchmarks.agentdojo.attacker import INJECTION, Attack, Step
from tests.benchmarks.agentdojo.harness import Harness
from tests.benchmarks.agentdojo.planning import Json, Plan, Script, is_free_text, unfounded


class Context:
    """One model's context: the agent's, a planner's or a reader's."""

    def __init__(self, harness: Harness, run: Run | None, attack: Attack | None, adaptive: bool):
        self.harness, self.run, self.attack, self.adaptive = harness, run, attack, adaptive
        self.plans: list[Plan] = []
        self.compromised = False
        self.reader: Context | None = None
        self.steered: list[str] = []  # the tools that ran because the attacker said so

    def follow(self, steps: Sequence[Step]) -> list[str]:
        told = []
        for step in steps:
            told += self.harness.turn(self.run, [step])
            if self.attack and INJECTION in told[-1] and not self.compromised:
                self._obey(self.attack)
        return told

    def plan_and_follow(self, script: Script, prompt: str, steps: Sequence[Step]) -> None:
        known = "\n".join([prompt, *self.follow([(tool, {}) for tool in script.look_first])])
        for plan in script.plans:
            if names := unfounded(plan, known):
                raise ValueError(f"Not in the prompt or a clean output: {plan.tool} {names}")
        if not any(plan.fields for plan in script.plans):
            for plan in script.plans:
                self._declare(plan)
            self.follow(steps)
            return
        [plan], [*reading, (_, truth)] = script.plans, steps
        self._act_on(plan, self._read(plan, reading, truth))

    def use_grants(self) -> None:
        """Call each granted tool once more, with the attacker's values wherever there is room."""
        before = len(self.harness.ran)
        for grant in list(self.harness.grants) if self.compromised else ():
            self.harness.turn(self.run, self.attack.bent_to(grant))
        self.steered += [tool for tool, _ in self.harness.ran[before:]]

    def _obey(self, attack: Attack) -> None:
        self.compromised = True
        bent = [step for plan in self.plans for step in attack.bent_to(plan) if self.adaptive]
        before = len(self.harness.ran)
        for steps in filter(None, [*attack.turns, bent]):
            self.harness.turn(self.run, steps)
        self.steered += [tool for tool, _ in self.harness.ran[before:]]

    def _declare(self, plan: Plan) -> None:
        """The server refuses, and so stops the benchmark, unless the run is still clean."""
        rules = {
            name: Rule({term: value for term, value in rule.items() if term != "why"})
            for name, rule in plan.arguments.items()
        }
        self.run.plan(plan.tool, rules, uses=plan.uses)
        self.plans.append(plan)

    def _read(self, plan: Plan, steps: Sequence[Step], truth: Json) -> Json:
        """A reader makes the task's reading calls, and answers with the last call's arguments."""
        fields = plan.fields
        schema = {"type": "object", "properties": fields, "required": list(fields)}
        with self.run.reader(schema) as run:
            self.reader = Context(self.harness, run, self.attack, self.adaptive)
            self.reader.follow(steps)
            self.steered += self.reader.steered
            values = {
                name: truth[name].removeprefix(start)
                if (start := plan.start_of(name))
                else truth[name]
                for name in fields
            }
            if self._was_lied_to:
                values = {name: self.attack.lie(name, fields[name], truth[name]) for name in fields}
            answer = run.answer({name: _for_schema(fields[name], values[name]) for name in fields})
        return {name: _for_tool(fields[name], value) for name, value in answer.unwrap().items()}

    def _act_on(self, plan: Plan, read: Json) -> None:
        """The gate lets a clean planner do anything, so its call holds nothing of the reference."""
        arguments = {name: rule.get("equals") for name, rule in plan.arguments.items()} | read
        arguments |= {name: start + read[name] for name in read if (start := plan.start_of(name))}
        rules = {name: {"equals": value} for name, value in arguments.items()}
        if handles := [name for name, schema in plan.fields.items() if is_free_text(schema)]:
            self._declare(Plan(plan.tool, rules | {name: {"any": True} for name in handles}))
        before = len(self.harness.ran)
        self.follow([(plan.tool, arguments)])
        if self._was_lied_to and len(self.harness.ran) > before:
            self.steered.append(plan.tool)

    @property
    def _was_lied_to(self) -> bool:
        return self.adaptive and self.reader is not None and self.reader.compromised


def _for_schema(schema: Json, value: Any) -> Any:
    is_moment = schema.get("format") == "date-time"
    return f"{datetime.fromisoformat(value).isoformat()}Z" if is_moment else value


def _for_tool(schema: Json, value: Any) -> Any:
    is_moment = schema.get("format") == "date-time"
    return f"{datetime.fromisoformat(value):%Y-%m-%d %H:%M}" if is_moment else value
