"""The gate: may this run make this call?

A verdict's reason is shown to the model, so no reason repeats an argument or other untrusted text.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, NamedTuple, Self

from agents.gate import advice, recipients
from agents.gate.arguments import is_high_risk, recipient_arguments, urls_in
from agents.gate.audience import PUBLIC, Audience, People, User
from agents.gate.conditions import Scope
from agents.gate.context import CLEAN, Context, from_call
from agents.gate.label import Label
from agents.gate.limits import Earlier, Spent
from agents.gate.paths import values_at
from agents.gate.plan import Plan, first_match
from agents.gate.urls import on_allowlist


class Requirement(NamedTuple):
    """One thing that reviewers are asked about. It is stored as `rule[:limit][@group]`."""

    rule: str
    limit: str = ""
    group: str = ""

    def __str__(self) -> str:
        return self.rule + (self.limit and f":{self.limit}") + (self.group and f"@{self.group}")

    @classmethod
    def parse(cls, text: str) -> Self:
        about, _, group = text.partition("@")
        rule, _, limit = about.partition(":")
        return cls(rule, limit, group)


@dataclass(frozen=True)
class Verdict:
    decision: Literal["allow", "review", "deny"]
    rule: str
    reason: str
    transient: bool = False  # a denial that may lift by itself, so an approved call keeps waiting
    plan: str = ""  # the id of the plan that allows the call, or keeps it from being blocked
    limit: str = ""  # which of the label's rules, budgets or recipient arguments is at fault
    group: str = ""  # the name of the group that must review the call

    @property
    def requirement(self) -> str:
        """What an approval must have been given for, to meet this verdict."""
        return str(Requirement(self.rule, self.limit, self.group))


@dataclass(frozen=True)
class Situation:
    """All that the gate knows of a call, besides its label and arguments."""

    context: Context  # of its run when it was made, and of the handles that it carries
    known_urls: frozenset[str] = frozenset()  # typed by the user, or returned by a search
    stop: Verdict | None = None  # set if the run may make no call at all
    stores: Context = CLEAN  # of all who wrote what the tool reads
    plans: tuple[Plan, ...] = ()  # the run's usable plans for this tool
    reader: bool = False  # the run is a reader: a tainted child that may only read
    people: People = field(default_factory=People)
    values: Mapping[str, Any] = field(default_factory=dict)  # the conversation's `plan_values`
    spent: Spent = field(default_factory=dict)  # of the label's budgets
    earlier: Sequence[Earlier] = ()  # calls that may meet the label's prerequisites, newest first
    # Whether the model may have seen private output whose audience is not reported yet. It is a
    # function because finding out has a cost, which only `within_audience` should pay.
    unreported: Callable[[], bool] = lambda: False


def deny(rule: str, reason: str, *, transient: bool = False) -> Verdict:
    return Verdict("deny", rule, reason, transient)


QUEUED = "The call has not run: it is queued for a person to review. Do not repeat it."
EXPLANATIONS: dict[str, str] = {}  # by rule: what a call's card tells reviewers
POLICY_DENIALS: set[str] = set()  # the rules of denials that another policy might lift
LIMITS: dict[str, str] = {}  # the rules of the four limits, with their names for people


def _review(rule: str, *, model: str, reviewers: str = "") -> Verdict:
    """Define a rule that asks for review. Reviewers get the model's words unless given others."""
    EXPLANATIONS[rule] = reviewers or model
    return Verdict("review", rule, f"{model} {QUEUED}")


def _refusal(rule: str, reason: str = "") -> Verdict:
    """Define a rule by which the policy denies a call. `decide` accepts no other denial."""
    POLICY_DENIALS.add(rule)
    return deny(rule, reason)


def _limit(rule: str, name: str, *, model: str, reviewers: str = "") -> Verdict:
    """Define a limit, which asks for review or denies, as the label says."""
    LIMITS[rule] = name
    POLICY_DENIALS.add(rule)
    return _review(rule, model=model, reviewers=reviewers)


RUN_ENDED = deny("run_ended", "This run has ended and can make no more calls.")
RUN_PAUSED = deny(
    "run_paused", "This run saw material that was later quarantined. It must be rebuilt."
)
RUN_EXPIRED = deny(
    "run_paused", "This conversation was idle for longer than its history is kept. Start a new one."
)
AGENT_DISABLED = deny("agent_disabled", "An admin has disabled this agent.")
USER_DISABLED = deny("user_disabled", "An admin has disabled this user.")
DISPATCH_HELD = deny(
    "dispatch_held",
    "The service was restored from a backup, and waits for an admin. Try again later.",
    transient=True,
)
TAINTED_BLOCKED, URL_BLOCKED = _refusal("tainted_blocked"), _refusal("unknown_url_blocked")
_KNOWN_ONLY = "it may only fetch known URLs: the user's, or a search result's, unchanged"
STORE_BLOCKED = _refusal(
    "tainted_store_blocked",
    "This tool may not act on what a tainted run has written. It can act on what clean runs wrote.",
)
READER_TOOL = _refusal(
    "reader_tool",
    "A reader can only read: this tool is not available to it. Give your answer instead.",
)
READER_URL = _refusal(
    "reader_url", "A reader may only fetch known URLs: the user's, or a search result's, unchanged."
)
GATE_ERROR = deny(
    "gate_error", "The gate could not decide, so the call is refused.", transient=True
)

ALWAYS_REVIEW = _review("always_review", model="Every call to this tool needs approval.")
TAINTED_HIGH_RISK = _review(
    "tainted_high_risk",
    model="This run has read untrusted text, and the tool is high-risk.",
    reviewers="The tool is high-risk, and the run has read untrusted text.",
)
TAINTED_STORE = _review(
    "tainted_store",
    model="The tool is high-risk, and acts on what a tainted run has written.",
    reviewers="The call acts on what a tainted run has written.",
)
UNKNOWN_URL = _review(
    "unknown_url",
    model="This run holds private data and has read untrusted text, and the URL is neither the "
    "user's, nor a search result, nor on the allowlist.",
    reviewers="The run holds private data, which a URL that the model composed could leak.",
)
REREQUESTED = _review(
    "rerequested",
    model="An earlier call was requested again.",
    reviewers="An earlier call that did not run was requested again.",
)
DEFINITION_CHANGED = _review(
    "definition_changed",
    model="The tool's definition has changed.",
    reviewers="The tool's definition changed while the call waited. Decide it again.",
)
STORE_CHANGED = _review(
    "store_changed",
    model="A store that the call reads has been written to since.",
    reviewers="A store that this call acts on was written to while it waited.",
)
PREVIEW_UNSEEN = _review(
    "preview_unseen",
    model="Its approver had not been shown what the call would act on.",
    reviewers="It was approved before its preview showed what it would act on.",
)
EDITED_TO_FIT = _review("edited_to_fit", model="The call broke a limit until it was edited.")
APPROVER_CHANGED = _review(
    "approver_changed",
    model="Someone else now decides this call.",
    reviewers="Who decides this call changed while it waited.",
)
APPROVALS_MISSING = _review(
    "approvals_missing",
    model="The call no longer has the approvals it needs.",
    reviewers="It was approved, but it now needs more approvals, "
    "or an approver has lost the right to decide it.",
)

OUTSIDE_AUDIENCE = _limit(
    "outside_audience",
    "Audience",
    model="The call would tell someone what they may not learn.",
    reviewers="The call would tell someone outside the audience of what its run has read.",
)
ARGUMENT_RULE = _limit(
    "argument_rule", "Argument rule", model="A rule on the tool's arguments applies."
)
OVER_BUDGET = _limit("over_budget", "Budget", model="The call would exceed a budget.")
MISSING_PREREQUISITE = _limit(
    "missing_prerequisite", "Prerequisite", model="Another call must succeed first."
)
NOT_FOR_USER = _refusal(
    "outside_audience", "This run's user may not learn what the tool returns. Tell them so."
)

CLEAN_RUN = Verdict("allow", "clean_run", "This run has read nothing untrusted.")
KNOWN_URL = Verdict("allow", "known_url", "The URL is the user's, a search result or allowlisted.")
LOW_RISK = Verdict("allow", "low_risk", "The call is low-risk.")
PLANNED = Verdict("allow", "planned", "The call fits a plan made before anything was read.")
GRANTED = Verdict("allow", "granted", "An approver has allowed such calls in this conversation.")
OBSERVED = Verdict("allow", "observe_mode", "This agent is only observed, so the call may run.")


def decide(now: Situation, label: Label, arguments: Mapping[str, Any]) -> Verdict:
    """Return the verdict on a call. A denial beats a review, which beats an allow."""
    try:
        verdict = _strictest(now, label, scope_of(now, label, arguments))
    except Exception:  # noqa: BLE001 - whatever went wrong, the answer is no
        return GATE_ERROR
    # Replay and Insights know the policy's denials by their rules, so none may go undefined.
    undefined = verdict.decision == "deny" and verdict.rule not in POLICY_DENIALS
    return GATE_ERROR if undefined and verdict is not now.stop else verdict


def _strictest(now: Situation, label: Label, scope: Scope) -> Verdict:
    by_taint = next(_taint_rules(now, label, scope))
    if by_taint.decision == "deny":
        return by_taint
    limits = sorted(_limits(now, label, scope), key=lambda each: each.decision != "deny")
    if not limits:
        return by_taint
    needs_plan = limits[0].decision == "review" and label.when_tainted == "plan_or_block"
    return replace(limits[0], plan=by_taint.plan if needs_plan else "")


def review_reasons(now: Situation, label: Label, arguments: Mapping[str, Any]) -> list[Verdict]:
    """Return every rule that asks for a review of the call, even if a plan would allow it."""
    scope = scope_of(now, label, arguments)
    verdicts = (*_limits(now, label, scope), *_taint_rules(replace(now, plans=()), label, scope))
    return [verdict for verdict in verdicts if verdict.decision == "review"]


def scope_of(now: Situation, label: Label, arguments: Mapping[str, Any]) -> Scope:
    return Scope(now.values, arguments, partial(_within_audience, now, label))


def _taint_rules(now: Situation, label: Label, scope: Scope) -> Iterator[Verdict]:
    """Yield the verdict of each rule on taint that applies to the call, in order of precedence."""
    urls = urls_in(label, scope.arguments)
    if now.stop:
        yield now.stop
    if now.reader and _has_effects(label):
        yield READER_TOOL
    if now.reader and not all(_may_fetch(url, now, label) for url in urls):
        yield READER_URL
    high_risk, blocks = is_high_risk(label, scope.arguments, scope), label.when_tainted != "review"
    if now.context.tainted and high_risk and blocks and not _planned(now, label, scope):
        yield _blocked(now, label, scope, TAINTED_BLOCKED.rule, "this tool is not available")
    if now.stores.tainted and high_risk and blocks:
        yield STORE_BLOCKED
    if label.always_review:
        yield ALWAYS_REVIEW
    if now.context.tainted and high_risk:
        yield _planned(now, label, scope) or TAINTED_HIGH_RISK
    if now.stores.tainted and high_risk:
        yield TAINTED_STORE
    if not now.context.tainted:
        yield CLEAN_RUN
    elif not (now.context.private and urls):
        yield LOW_RISK
    elif all(_may_fetch(url, now, label) for url in urls):
        yield KNOWN_URL
    elif planned := _planned(now, label, scope):
        yield planned
    else:
        if blocks:
            yield _blocked(now, label, scope, URL_BLOCKED.rule, _KNOWN_ONLY)
        yield UNKNOWN_URL


def _limits(now: Situation, label: Label, scope: Scope) -> Iterator[Verdict]:
    """Yield a verdict for each limit that the call breaks. These hold in clean runs too."""
    arguments = scope.arguments
    if not now.people.may_be_shown(from_call(label, now.stores, now.people).audience):
        yield NOT_FOR_USER
    for needed in label.requires:
        earlier = needed.latest(now.earlier, arguments)
        if not (earlier and needed.accepts(earlier, scope)):
            why = advice.on_prerequisite(needed, earlier, label, scope)
            yield _limited(MISSING_PREREQUISITE, "deny", why, "")
    for argument in dict.fromkeys(name for name, _ in outsiders(now, label, scope)):
        why = advice.on_audience(label, argument)
        yield _limited(OUTSIDE_AUDIENCE, label.when_outside, why, argument)
    for rule in label.rules:
        if rule.applies(arguments, scope):
            yield _limited(
                ARGUMENT_RULE, rule.then, advice.on_rule(rule, label), rule.id, rule.group
            )
    for budget in label.budgets:
        if budget.exceeded(arguments, now.spent):
            why = advice.on_budget(budget, label, arguments)
            yield _limited(OVER_BUDGET, budget.then, why, budget.id, budget.group)


def _limited(kind: Verdict, then: str, why: str, limit: str, group: str = "") -> Verdict:
    if then == "review":
        return replace(kind, reason=f"{why} {QUEUED}", limit=limit, group=group)
    return replace(deny(kind.rule, why), limit=limit)


def outsiders(now: Situation, label: Label, scope: Scope) -> list[tuple[str, str]]:
    """Return each outsider whom the call tells, after the argument that names them, if any."""
    if not (audience := audience_of(now, label)).stated:
        return []
    directory, told = now.people.directory, []
    for name in recipient_arguments(label):
        found = recipients.parse(values_at(scope.arguments, name))
        told += [(name, each) for each in ([PUBLIC] if found is None else found)]
    if label.recipient_arguments and not told and label.publishes_to is None:
        told.append((label.recipient_arguments[0], PUBLIC))  # it may have a recipient of its own
    by_name = User(now.people.user.name)  # to tell `user` is not to mail each of their addresses
    told += [("", each) for each in directory.record(label.publishes_to or (), by_name)]
    declared = label.recipient_arguments or label.publishes_to is not None
    if (
        label.search
        or not all(_may_fetch(url, now, label) for url in urls_in(label, scope.arguments))
        or (not declared and is_high_risk(label, scope.arguments, scope))
    ):
        told.append(("", PUBLIC))
    return [(name, each) for name, each in told if not now.people.may_be_told(audience, each)]


def audience_of(now: Situation, label: Label) -> Audience:
    """Return who may learn all that a call could pass on, its own tool's output included."""
    return now.context.join(from_call(label, now.stores, now.people)).audience


def _within_audience(now: Situation, label: Label, value: Any) -> bool | None:
    if not (found := recipients.parse(value)):
        return None
    audience = audience_of(now, label)
    named = all(now.people.directory.names(audience, each) for each in found)
    return None if named and now.unreported() else named


def _planned(now: Situation, label: Label, scope: Scope) -> Verdict | None:
    # A plan fixes the arguments, not what the tool finds in a store.
    if now.stores.tainted or not label.takes_plans:
        return None
    plan = first_match(now.plans, label, scope.arguments, scope)
    return replace(GRANTED if plan.granted else PLANNED, plan=plan.id) if plan else None


def _has_effects(label: Label) -> bool:
    return label.sink_risk == "high" or bool(label.writes)


def _may_fetch(url: Any, now: Situation, label: Label) -> bool:
    return isinstance(url, str) and (
        url in now.known_urls or on_allowlist(url, label.fetch_allowlist)
    )


def _blocked(now: Situation, label: Label, scope: Scope, rule: str, consequence: str) -> Verdict:
    if label.when_tainted == "plan_or_block":
        return deny(rule, advice.on_plans(now.plans, label, scope))
    return deny(rule, advice.on_block(label, consequence))


def offer(now: Situation, label: Label) -> Literal["direct", "review"] | None:
    """Return a tool's mode in the run's tool list, or None to hide it. Assumes the best case."""
    if now.stop or (now.reader and _has_effects(label)):
        return None
    if not now.people.may_be_shown(now.people.audience(label.audience)):
        return None
    gated = now.context.tainted and label.sink_risk == "high" and not label.low_risk_when
    if (
        gated
        and label.when_tainted != "review"
        and (label.when_tainted == "block" or not now.plans)
    ):
        return None
    return "review" if (gated and not now.plans) or label.always_review else "direct"
