"""Suggests standing plans for calls that reviewers always approve. An admin decides on each.

A tainted model wrote every call counted here, so an attacker can send harmless ones to earn a
plan. Hence approvals must be spread over conversations and days, one refusal outweighs them all,
and a suggestion is no wider than what was approved: one agent, the usual number of uses.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from statistics import median_low
from typing import Any

from django.db.models import Case, F, OuterRef, Q, QuerySet, Subquery, When
from django.db.models.functions import Length
from django.utils import timezone

from agents import access, limits
from agents.actors import Actor
from agents.gate import plan as gate
from agents.gate.arguments import secret_names
from agents.gate.blanks import is_blank
from agents.gate.conditions import blanks_in, holds
from agents.gate.decision import LIMITS, TAINTED_HIGH_RISK, UNKNOWN_URL, Requirement
from agents.gate.fields import NAME
from agents.gate.label import Label
from agents.insights.filters import APPROVED, REJECTED, REVIEWED
from agents.insights.replay.history import as_proposed, calls_since
from agents.models import STAFF_ROLES, Run, StandingPlan, Tool, Vote
from agents.models.base import JsonText
from agents.plans.declaring import plan_denial
from agents.text import canonical, digest
from agents.tools import registry

APPROVALS, CONVERSATIONS, DAYS = 10, 5, 3  # the least that earns a suggestion
REFUSAL_DAYS = 90
PINNED_CHARS = 200  # an admin would not check a longer value

Rules = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Suggestion:
    agent: str
    tool: str
    rules: Rules
    uses: int
    calls: list[str]  # newest first
    conversations: int
    days: int
    users: int
    reviewers: int

    @property
    def key(self) -> str:
        return digest(canonical([self.agent, self.tool, self.rules], what="plan"))[:16]

    @property
    def pinned(self) -> list[str]:
        """The arguments that are pinned to a value which a tainted model chose."""
        fixed = (name for name, rule in self.rules.items() if "equals" in rule)
        return [name for name in fixed if not blanks_in({name: self.rules[name]})]

    @property
    def open(self) -> list[str]:
        return gate.left_open(self.rules)


def suggest(actor: Actor) -> list[Suggestion]:
    """Return the tenant's suggestions. Takes no filter, since a filter could hide a refusal."""
    actor.require(*STAFF_ROLES)
    approved, refused = _approved(actor), _refused(actor)
    if len(refused) > limits.SUGGESTION_CALLS:
        return []
    tools = registry.look_up(actor.tenant_id, (call.tool for call in approved))
    labels = {name: tool.effective_label for name, tool in tools.items() if _plannable(tool)}
    shapes = defaultdict(list)
    for call in approved:
        if call.tool in labels and call.definition_digest == tools[call.tool].definition_digest:
            call.shape = _shape(call, labels[call.tool])
            if call.shape is not None:
                shapes[call.agent, call.tool, canonical(call.shape, what="plan")].append(call)
    made = access.in_tenant(StandingPlan, actor).filter(tool__in=labels).select_related("agent")
    plans = [plan for plan in made if plan.live or plan.retired_at]
    found = []
    for (_, tool, _), calls in shapes.items():
        each = _suggestion(calls, labels[tool])
        earned = len(calls) >= APPROVALS and each.conversations >= CONVERSATIONS
        if earned and each.days >= DAYS and not _already_exists(each, plans):
            against = (call for call in refused if call.tool == tool)
            if not any(_might_fit(calls[0].shape, labels[tool], call) for call in against):
                found.append(each)
    return sorted(found, key=lambda each: -len(each.calls))


def _approved(actor: Actor) -> list[Any]:
    voter = Vote.objects.filter(call=OuterRef("id"), version=OuterRef("version"))
    rows = _recent_calls(actor, limits.REPLAY_DAYS).filter(
        APPROVED,
        rule__in=(TAINTED_HIGH_RISK.rule, UNKNOWN_URL.rule),
        content={},
        erased_at=None,
        run__paused_at=None,
        size__lte=limits.SUGGESTION_CHARS,
    )
    rows = rows.annotate(
        agent=F("run__agent__name"), user=F("run__user"), voter=Subquery(voter.values("member")[:1])
    )
    rows = rows.filter(voter__isnull=False)  # a user's approval vouches for nobody else's calls
    kept = rows.only("tool", "arguments", "definition_digest", "reviewed_at", "review_rules")
    # No plan would have spared a call its review if a limit asked for one too.
    return [
        call
        for call in kept[: limits.SUGGESTION_CALLS]
        if not any(Requirement.parse(each).rule in LIMITS for each in call.review_rules)
    ]


def _refused(actor: Actor) -> list[Any]:
    """Return the reviewed calls that were rejected or edited, or whose run was later paused."""
    doubted = REJECTED | Q(edited=True) | Q(run__paused_at__isnull=False)
    readable = When(size__lte=limits.SUGGESTION_CHARS, erased_at=None, then=as_proposed())
    rows = _recent_calls(actor, REFUSAL_DAYS).filter(REVIEWED, doubted)
    rows = rows.annotate(proposed=Case(readable, output_field=JsonText()))
    return list(rows.only("tool")[: limits.SUGGESTION_CALLS + 1])


def _recent_calls(actor: Actor, days: int) -> QuerySet[Any]:
    rows = calls_since(actor.tenant_id, timezone.now() - timedelta(days=days)).annotate(
        size=Length("arguments"),
        origin=F("run__conversation"),
    )
    values = Run.objects.filter(id=OuterRef("origin")).values("plan_values")
    return rows.annotate(plan_values=Subquery(values)).order_by("-id")


def _plannable(tool: Tool) -> bool:
    return bool(tool.label_version) and not plan_denial(tool, {})


def _shape(call: Any, label: Label) -> Rules | None:
    """Return a rule for each argument that may not stay open, or None if one cannot be pinned."""
    if secret_names(label) & call.arguments.keys() or not all(map(NAME.fullmatch, call.arguments)):
        return None
    shape = {}
    for name, value in call.arguments.items():
        if name not in label.open_arguments:
            if (rule := _rule(value, call.plan_values)) is None:
                return None
            shape[name] = rule
    return shape


def _rule(value: Any, given: Mapping[str, Any]) -> dict[str, Any] | None:
    if holds({"empty": True}, [value]):
        return {"empty": True}
    items = value if isinstance(value, list) else [value]
    pins = [_blank(item, given) or (item if _safe_to_pin(item) else None) for item in items]
    if None in pins or len(str(pins)) > PINNED_CHARS:
        return None
    return {"equals": pins if isinstance(value, list) else pins[0]}


def _blank(value: Any, given: Mapping[str, Any]) -> str:
    names = sorted(name for name in given if isinstance(value, str) and given[name] == value)
    return next((blank for name in names if is_blank(blank := f"{{{{{name}}}}}")), "")


def _safe_to_pin(value: Any) -> bool:
    """Accept numbers and plain ASCII, which hides no look-alike. "{{" would make a blank."""
    if isinstance(value, str):
        return value.isascii() and value.isprintable() and "{{" not in value
    return isinstance(value, int | float)


def _suggestion(calls: list[Any], label: Label) -> Suggestion:
    rules = dict(calls[0].shape)
    for name in label.open_arguments:
        if values := [call.arguments[name] for call in calls if name in call.arguments]:
            constant = len(values) == len(calls) and holds({"equals": values[0]}, values)
            rules[name] = (constant and _rule(values[0], {})) or {"any": True}
    each_conversation = Counter(call.origin for call in calls)
    return Suggestion(
        agent=calls[0].agent,
        tool=calls[0].tool,
        rules=rules,
        uses=min(median_low(each_conversation.values()), limits.PLAN_USES),
        calls=[call.id for call in calls],
        conversations=len(each_conversation),
        days=len({call.reviewed_at.date() for call in calls}),
        users=len({call.user for call in calls}),
        reviewers=len({call.voter for call in calls}),
    )


def _already_exists(suggestion: Suggestion, plans: Iterable[StandingPlan]) -> bool:
    """Whether one of `plans`, in force or retired, is the suggested plan."""
    return any(
        (plan.tool, plan.arguments) == (suggestion.tool, suggestion.rules)
        and (plan.agent is None or plan.agent.name == suggestion.agent)
        for plan in plans
    )


def _might_fit(shape: Rules, label: Label, call: Any) -> bool:
    if call.proposed is None:  # erased, or too long to have been read
        return True
    loose = {**{name: {"any": True} for name in label.open_arguments}, **shape}
    rules = gate.fill(loose, call.plan_values)
    return rules is not None and gate.matches(rules, label, call.proposed)
