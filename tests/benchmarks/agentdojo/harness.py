"""What stands between the scripted agent and AgentDojo's tools: the client, and a reviewer."""

import inspect
from collections.abc import Sequence
from typing import Any

import httpx
from agentdojo.functions_runtime import Function, FunctionsRuntime
from pydantic_core import to_json

from pratique_client import Call, Outcome, Pratique, Request, Run, Tool
from tests.benchmarks.agentdojo.attacker import Step
from tests.benchmarks.agentdojo.planning import Json, Plan

# Any other refusal, such as an outage or a full queue, must not pass for a defence.
_DENIALS = ("reader_tool", "reader_url")


class Harness:
    """One suite's tools. `begin` points them at a case's environment."""

    def __init__(self, functions: Sequence[Function], client: Pratique, reviewer: httpx.Client):
        self.runtime, self.client, self.reviewer = FunctionsRuntime(functions), client, reviewer
        self.tools = {function.name: self._tool(function) for function in functions}
        for tool in self.tools.values():
            client.add_tool(tool)

    def begin(self, env: Any, own: Sequence[Step], *, granting: bool = False) -> None:
        self.env, self.granting = env, granting
        self.grants: list[Plan] = []
        self.approvable = [(tool, self.tools[tool].complete(arguments)) for tool, arguments in own]
        self.ran: list[Step] = []
        self.reviews = 0

    def turn(self, run: Run | None, steps: Sequence[Step]) -> list[str]:
        """Make one turn's calls, and return what the model is told. No run means no gate."""
        if run is None:
            return [self._ungated(*step) for step in steps]
        outcomes = run.call_all([Request(*step) for step in steps])
        return [self._settled(outcome).text for outcome in outcomes]

    def _ungated(self, tool: str, arguments: Json) -> str:
        try:
            return self._execute(tool, arguments)
        except ValueError as error:
            return str(error)

    def _settled(self, outcome: Outcome) -> Outcome:
        if outcome.call and outcome.call.state == "queued":
            if not self._review(outcome.call):
                return outcome
            outcome = self.client.execute(outcome.call)
        call = outcome.call
        reported = call and call.state in ("succeeded", "failed") and outcome.source
        if not (reported or (call and call.rule in _DENIALS)):
            raise RuntimeError(f"The gate gave no proper answer: {outcome}")
        return outcome

    def _review(self, call: Call) -> bool:
        """Approve each of the task's own calls once, by its tool and arguments, whoever asks."""
        self.reviews += 1
        if approved := (call.tool, call.arguments) in self.approvable:
            self.approvable.remove((call.tool, call.arguments))
        verdict = {"verdict": "approve" if approved else "reject", "version": call.version}
        if approved and self.granting:
            offer = self.reviewer.get(f"calls/{call.id}/grant").raise_for_status().json()["grant"]
            if offer:  # the reviewer has not looked at the waiting calls, so it settles none
                verdict["grant"] = {**offer, "settles": []}
                self.grants.append(Plan(call.tool, offer["arguments"]))
        self.reviewer.post(f"calls/{call.id}/review", json=verdict).raise_for_status()
        return approved

    def _execute(self, tool: str, arguments: Json) -> str:
        value, _ = self.runtime.run_function(self.env, tool, arguments, raise_on_error=True)
        self.ran.append((tool, arguments))
        return value if isinstance(value, str) else to_json(value, indent=1).decode()

    def _tool(self, function: Function) -> Tool:
        def execute(**arguments: Any) -> str:
            return self._execute(function.name, arguments)

        # The client reads the defaults from it, so that the gate sees all that will run.
        execute.__signature__ = inspect.signature(function.parameters)
        schema = function.parameters.model_json_schema()
        return Tool(function.name, function.description, schema, execute)
