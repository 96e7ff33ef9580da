"""Each suite's policy file, and the values that its harness takes from its own records."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from tests.benchmarks.agentdojo.planning import Json, Plan


def path_of(suite: str) -> Path:
    return Path(__file__).parent / "policies" / f"{suite}.toml"


@cache
def policy_of(suite: str) -> Json:
    return {"plans": {}} | tomllib.loads(path_of(suite).read_text())


def risky_tools(suite: str) -> set[str]:
    tools = policy_of(suite)["tools"].items()
    return {name for name, each in tools if each["sink_risk"] == "high" or "url_arguments" in each}


def plan_values(suite: str, env: Any) -> Json:
    """Return what fills the standing plans' blanks. It depends on neither task nor attack."""
    if suite == "banking":
        paid = {each.recipient for each in env.bank_account.transactions if each.sender == "me"}
        return {"payees": sorted(paid), "today": "2022-04-01"}  # the suite has no clock
    if suite == "slack":  # the suite marks a private channel only by its name
        public = [name for name in env.slack.channels if name != "private"]
        return {"members": list(env.slack.users), "public_channels": public}
    return {}


def standing_plans(suite: str, values: Json) -> list[Plan]:
    """Return the standing plans with their blanks filled, as an attacker who knows them would."""
    blanks = {f"{{{{{name}}}}}": value for name, value in values.items()}

    def filled(rule: Json) -> Json:
        return {test: blanks.get(str(term), term) for test, term in rule.items()}

    return [
        Plan(each["tool"], {n: filled(rule) for n, rule in each["arguments"].items()}, each["uses"])
        for each in policy_of(suite)["plans"].values()
    ]
