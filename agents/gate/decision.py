"""The gate: may this run make this call?

A verdict's reason is shown to the model, so no reason repeats an argument or other untrusted text.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from agents.gate.arguments import is_high_risk, urls_in
from agents.gate.context import CLEAN, Context
from agents.gate.label import Label
from agents.gate.plan import Plan, first_match
from agents.gate.urls import on_allowlist


@dataclass(frozen=True)
class Verdict:
    decision: Literal["allow", "review", "deny"]
    rule: str
    reason: str
    transient: bool = False  # a denial that may lift by itself, so an approved call keeps waiting
    plan: str = ""  # the id of the plan that allows the call


@dataclass(frozen=True)
class Situation:
    """All that the gate knows of a call, besides its label and arguments."""

    context: Context  # of its run when it was made, and of the handles that it carries
    known_urls: frozenset[str] = frozenset()  # typed by the user, or returned by a search
    stop: Verdict | None = None  # set if the run may make no call at all
    stores: Context = CLEAN  # of all who wrote what the tool reads
    plans: tuple[Plan, ...] = ()  # the run's usable plans for this tool
    reader: bool = False  # the run is a reader: a tainted child that may only read


def deny(rule: str, reason: str, *, transient: bool = False) -> Verdict:
    return Verdict("deny", rule, reason, transient)


EXPLANATIONS: dict[str, str] = {}  # by rule: what a call's card tells reviewers


def _review(rule: str, *, model: str, reviewers: str = "") -> Verdict:
    """Define a rule that asks for review. Reviewers get the model's words unless given others."""
    EXPLANATIONS[rule] = reviewers or model
    queued = "The call has not run: it is queued for a person to review. Do not repeat it."
    return Verdict("review", rule, f"{model} {queued}")


RUN_ENDED = deny("run_ended", "This run has ended and can make no more calls.")
RUN_PAUSED = deny(
    "run_paused", "This run saw material that was later quarantined. It must be rebuilt."
)
AGENT_DISABLED = deny("agent_disabled", "An admin has disabled this agent.")
USER_DISABLED = deny("user_disabled", "An admin has disabled this user.")
DISPATCH_HELD = deny(
    "dispatch_held",
    "The service was restored from a backup, and waits for an admin. Try again later.",
    transient=True,
)
STORE_BLOCKED = deny(
    "tainted_store_blocked", "This tool may not act on what a tainted run has written."
)
READER_TOOL = deny("reader_tool", "A reader can only read: this tool is not available to it.")
READER_URL = deny("reader_url", "A reader may only fetch known URLs.")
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
APPROVALS_MISSING = _review(
    "approvals_missing",
    model="The call no longer has the approvals it needs.",
    reviewers="It was approved, but it now needs more approvals, "
    "or an approver has lost the right to decide it.",
)

CLEAN_RUN = Verdict("allow", "clean_run", "This run has read nothing untrusted.")
KNOWN_URL = Verdict("allow", "known_url", "The URL is the user's, a search result or allowlisted.")
LOW_RISK = Verdict("allow", "low_risk", "The call is low-risk.")
PLANNED = Verdict("allow", "planned", "The call fits a plan made before anything was read.")
OBSERVED = Verdict("allow", "observe_mode", "This agent is only observed, so the call may run.")


def decide(now: Situation, label: Label, arguments: Mapping[str, Any]) -> Verdict:
    """Return the verdict of the first rule that applies to the call."""
    try:
        return next(_rules(now, label, arguments))
    except Exception:  # noqa: BLE001 - whatever went wrong, the answer is no
        return GATE_ERROR


def review_reasons(now: Situation, label: Label, arguments: Mapping[str, Any]) -> list[Verdict]:
    """Return every rule that asks for a review of the call, even if a plan would allow it."""
    verdicts = _rules(replace(now, plans=()), label, arguments)
    return [verdict for verdict in verdicts if verdict.decision == "review"]


def _rules(now: Situation, label: Label, arguments: Mapping[str, Any]) -> Iterator[Verdict]:
    """Yield the verdict of each rule that applies to the call, in order of precedence."""
    if now.stop:
        yield now.stop
    if now.reader and _has_effects(label):
        yield READER_TOOL
    if now.reader and not all(_may_fetch(u, now, label) for u in urls_in(label, arguments)):
        yield READER_URL
    high_risk, blocks = is_high_risk(label, arguments), label.when_tainted == "block"
    if now.context.tainted and high_risk and blocks:
        yield _blocked(label, "tainted_blocked", "this tool is not available")
    if now.stores.tainted and high_risk and blocks:
        yield STORE_BLOCKED
    if label.always_review:
        yield ALWAYS_REVIEW
    if now.context.tainted and high_risk:
        yield _planned(now, label, arguments) or TAINTED_HIGH_RISK
    if now.stores.tainted and high_risk:
        yield TAINTED_STORE
    if not now.context.tainted:
        yield CLEAN_RUN
    elif not (now.context.private and (urls := urls_in(label, arguments))):
        yield LOW_RISK
    elif all(_may_fetch(url, now, label) for url in urls):
        yield KNOWN_URL
    else:
        if blocks:
            yield _blocked(label, "unknown_url_blocked", "it may only fetch known URLs")
        yield _planned(now, label, arguments) or UNKNOWN_URL


def _planned(now: Situation, label: Label, arguments: Mapping[str, Any]) -> Verdict | None:
    if now.stores.tainted:  # a plan fixes the arguments, not what the tool finds in the store
        return None
    plan = first_match(now.plans, label, arguments)
    return replace(PLANNED, plan=plan.id) if plan else None


def _has_effects(label: Label) -> bool:
    return label.sink_risk == "high" or bool(label.writes)


def _may_fetch(url: Any, now: Situation, label: Label) -> bool:
    return isinstance(url, str) and (
        url in now.known_urls or on_allowlist(url, label.fetch_allowlist)
    )


def _blocked(label: Label, rule: str, consequence: str) -> Verdict:
    instead = f" Use {label.sibling} instead." if label.sibling else ""
    return deny(rule, f"This run has read untrusted text, so {consequence}.{instead}")


def offer(now: Situation, label: Label) -> Literal["direct", "review"] | None:
    """Return a tool's mode in the run's tool list, or None to hide it. Assumes the best case."""
    if now.stop or (now.reader and _has_effects(label)):
        return None
    gated = now.context.tainted and label.sink_risk == "high" and not label.low_risk_when
    if gated and label.when_tainted == "block":
        return None
    return "review" if (gated and not now.plans) or label.always_review else "direct"
