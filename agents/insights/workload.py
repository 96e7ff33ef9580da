"""Who decides the reviews, and which changes of a label would have spared staff some of them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Length

from agents import limits
from agents.actors import Actor
from agents.gate import approvers
from agents.gate.arguments import secret_names
from agents.gate.decision import ARGUMENT_RULE, OUTSIDE_AUDIENCE, OVER_BUDGET, Requirement
from agents.gate.fields import NAME
from agents.gate.label import Label
from agents.insights.filters import DECIDED, REJECTED
from agents.insights.scope import Scope
from agents.models import Agent, Call, Vote
from agents.tools import registry

REVIEWS = 5  # the fewest that a suggestion must remove

_TO_DENY = {
    OUTSIDE_AUDIENCE.rule: ('when_outside = "block"', "told someone outside the audience"),
    ARGUMENT_RULE.rule: ('then = "deny"', "met an argument rule"),
    OVER_BUDGET.rule: ('then = "deny"', "exceeded a budget"),
}


@dataclass(frozen=True)
class Saving:
    tool: str
    change: str  # as a policy file has it
    reviews: int  # how many of staff's it would have removed
    why: str


def by_approver(scope: Scope) -> dict[str, int]:
    """Count the decided calls by who gave the last vote: "staff" or "users"."""
    by_staff = Q(voter__isnull=False)
    return _decided(scope).aggregate(
        staff=Count("id", filter=by_staff), users=Count("id", filter=~by_staff)
    )


def savings(actor: Actor, scope: Scope) -> list[Saving]:
    """Return the changes that would have removed the most of staff's reviews."""
    reviewed = _decided(scope).filter(voter__isnull=False, run__paused_at=None)
    labels = registry.current_labels(actor)
    found = [
        *_for_users(reviewed, labels),
        *_rejected_limits(reviewed, labels),
        *_rejected_amounts(reviewed, labels),
    ]
    return sorted((each for each in found if each.reviews >= REVIEWS), key=lambda s: -s.reviews)


def _decided(scope: Scope) -> QuerySet[Any]:
    last = Vote.objects.filter(call=OuterRef("id")).order_by("-id").values("member")[:1]
    return scope.calls.filter(DECIDED).annotate(voter=Subquery(last))


def _for_users(reviewed: QuerySet[Call], labels: Mapping[str, Label]) -> Iterator[Saving]:
    personal = reviewed.filter(
        run__agent__writers=Agent.Writers.USER,
        run__agent__unattended=False,
        run__from_outsiders=False,
    )
    counts: Counter[str] = Counter()
    for tool, asked, count in personal.values_list("tool", "review_rules").annotate(Count("id")):
        counts[tool] += count * approvers.users_can_meet(asked)
    for tool, label in labels.items():
        if label.approver != approvers.USER and label.approvals == 1:
            why = "They needed no limit's review, so each run's own user could have decided."
            yield Saving(tool, 'approver = "user"', counts[tool], why)


def _rejected_limits(reviewed: QuerySet[Call], labels: Mapping[str, Label]) -> Iterator[Saving]:
    """Yield each limit that still asks for reviews, though staff have rejected all of them."""
    rejected: Counter[tuple[str, str]] = Counter()
    approved = set()
    rows = reviewed.values_list("tool", "review_rules", "state").annotate(Count("id"))
    for tool, asked, state, count in rows:
        for rule in {Requirement.parse(each).rule for each in asked} & _TO_DENY.keys():
            if state == Call.State.REJECTED:
                rejected[tool, rule] += count
            else:
                approved.add((tool, rule))
    for (tool, rule), count in rejected.items():
        if (tool, rule) not in approved and tool in labels and _reviews(labels[tool], rule):
            change, did = _TO_DENY[rule]
            yield Saving(tool, change, count, f"Staff rejected every call that {did}.")


def _reviews(label: Label, rule: str) -> bool:
    if rule == OUTSIDE_AUDIENCE.rule:
        return label.when_outside == "review"
    rows = label.rules if rule == ARGUMENT_RULE.rule else label.budgets
    return any(each.then == "review" for each in rows)


def _rejected_amounts(reviewed: QuerySet[Call], labels: Mapping[str, Label]) -> Iterator[Saving]:
    """Yield a rule that denies each numeric argument above the most that staff have approved."""
    tools = reviewed.filter(REJECTED).values_list("tool").annotate(n=Count("id"))
    for tool, _ in tools.filter(n__gte=REVIEWS, tool__in=labels):
        label = labels[tool]
        calls = reviewed.filter(tool=tool).annotate(size=Length("arguments"))
        rows = calls.filter(size__lte=limits.SUGGESTION_CHARS).values_list("arguments", "state")
        accepted: dict[str, list[float]] = defaultdict(list)
        rejected: dict[str, list[float]] = defaultdict(list)
        for arguments, state in rows.order_by("-id")[: limits.SUGGESTION_CALLS]:
            for name, value in arguments.items():
                if type(value) in (int, float) and NAME.fullmatch(name):
                    (rejected if state == Call.State.REJECTED else accepted)[name].append(value)
        denied = {name for rule in label.rules if rule.then == "deny" for name in rule.when}
        for name in sorted(accepted.keys() - secret_names(label) - denied):
            most = max(accepted[name])
            rule = f'rules = [{{ when = {{ {name} = {{ above = {most} }} }}, then = "deny" }}]'
            why = f"Staff approved no call with {name} above {most}."
            yield Saving(tool, rule, sum(value > most for value in rejected[name]), why)
