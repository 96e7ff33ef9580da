"""The grant that is proposed with a waiting call, wherever an approver is asked about it."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from agents import limits
from agents.actors import Actor
from agents.calls import grants, reservations, review, routing
from agents.calls.grants import OPEN, Terms
from agents.errors import Problem
from agents.gate.arguments import destination_names, recipients_in
from agents.gate.conditions import Condition, holds
from agents.gate.label import Label
from agents.gate.plan import matches
from agents.models import Call, Plan, Tool
from agents.plans import wording
from memory.evidence.for_users import Evidence, Note, evidence_of

# These run the project's own code, so further words let them do nothing that they could not before.
_RUNNERS = (
    *("pytest", "python -m pytest", "python3 -m pytest", "uv run pytest", "tox", "make"),
    *("npm test", "npm run", "pnpm test", "pnpm run", "yarn test", "npx jest", "npx vitest"),
    *(
        "cargo test",
        "cargo build",
        "go test",
        "mvn",
        "./gradlew",
        "dotnet test",
        "bundle exec rspec",
    ),
)
# What agents add to shorten a runner's output. A grant takes those that the label lets run anyway.
_TRIMMING = (["2>&1"], ["|"], ["head"], ["tail"])
_RUNS_CODE = "These commands run the project's code, which the agent can change to do anything."


@dataclass(frozen=True)
class Offer:
    terms: Terms
    settles: list[Call]  # the other waiting calls that it would approve
    sentence: str
    warning: str


def offer(actor: Actor, call: Call, tool: Tool, evidence: Evidence | None = None) -> Offer | None:
    """Propose to leave open what the label lets a plan leave open, and to pin all the rest.

    Returns None if the actor could not make that grant, or if it would only repeat the call.
    """
    label = tool.effective_label
    free = [name for name in label.open_arguments if name not in destination_names(label)]
    runners = _runners(call, label)
    if not ((free or runners) and call.state == Call.State.QUEUED and routing.admits(actor, call)):
        return None
    if recipients_in(label, call.arguments) is None:  # no sentence could say whom it reaches
        return None
    pinned = {name: _pin(name, value, label) for name, value in call.arguments.items()}
    terms = Terms(pinned | runners | dict.fromkeys(free, OPEN))
    try:
        grant = grants.draft(actor, call, tool, terms)
    except Problem:
        return None
    settles = _waiting(actor, call, tool, grant)
    sentence = (
        f"Also allow up to {terms.uses} more {wording.of_calls(grant, label)} in this "
        f"conversation, for the next {terms.seconds // 3600} hours, "
        f"{wording.of_arguments(grant, label)}"
    )
    warning = _warning(actor, evidence or evidence_of(call, label), free)
    return Offer(
        replace(terms, settles=[{"id": each.id, "version": each.version} for each in settles]),
        settles,
        sentence,
        f"{warning} {_RUNS_CODE}".strip() if runners else warning,
    )


def _pin(name: str, value: Any, label: Label) -> Condition:
    """Return a condition for this value. A list of recipients may lose some, or change order."""
    several = name in destination_names(label) and isinstance(value, list) and len(value) > 1
    return {"subset_of" if several else "equals": value}


def _runners(call: Call, label: Label) -> dict[str, Condition]:
    """Return a condition for each command that starts a test or build tool: it must start so."""
    found: dict[str, Condition] = {}
    for name, condition in label.low_risk_when.items():
        listed, command = condition.get("runs", ()), [call.arguments.get(name)]
        trimming = [each for each in _TRIMMING if each in listed]
        for runner in _RUNNERS if listed else ():
            start = {"runs": [runner.split(), *trimming]}
            if holds(start, command) and not holds(condition, command):
                found[name] = start
    return found


def _waiting(actor: Actor, call: Call, tool: Tool, grant: Plan) -> list[Call]:
    others = review.queue(actor).filter(conversation=call.conversation, tool=call.tool)
    reserved = reservations.live().exclude(member_id=actor.id).values("call")
    others = others.exclude(id=call.id).exclude(id__in=reserved).select_related("run__agent")
    covered = (
        each
        for each in others.order_by("id")
        if matches(grant.arguments, tool.label, each.arguments)
        and routing.admits(actor, each)
        and grants.covers(grant, each, tool)
    )
    return list(islice(covered, limits.OFFERED_CALLS))


def _warning(actor: Actor, evidence: Evidence, free: list[str]) -> str:
    """Name the pinned destinations that neither the user nor a trusted tool gave."""
    doubts: dict[str, Note] = {}
    for each in evidence.values:
        if each.destination and each.value.keys[0] not in free:
            notes = [note for note in each.notes if note.mention] or each.notes
            doubts |= {note.mention or each.value.text: note for note in notes if note.warning}
    user = "you" if actor.is_user else "the user"
    return " ".join(
        f"{value} came only from text that someone else wrote, not from {user}."
        if note.origin == "untrusted"
        else f"{value} was not found in what {user} wrote."
        for value, note in doubts.items()
    )
