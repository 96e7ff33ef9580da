"""The gate: may this run make this call?

A verdict's reason is shown to the model, so no reason repeats an argument or other untrusted text.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from agents.gate.arguments import is_high_risk, urls_in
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
class Context:
    """What the gate knows of a run."""

    tainted: bool
    private: bool
    known_urls: frozenset[str] = frozenset()  # typed by the user, or returned by a search
    stop: Verdict | None = None  # set if the run may make no call at all
    tainted_store: bool = False  # the tool reads a store that a tainted run wrote to
    plans: tuple[Plan, ...] = ()  # the run's usable plans for this tool
    reader: bool = False  # the run is a reader: a tainted child that may only read


def deny(rule: str, reason: str, *, transient: bool = False) -> Verdict:
    return Verdict("deny", rule, reason, transient)


def _review(rule: str, why: str) -> Verdict:
    return Verdict(
        "review",
        rule,
        f"{why} The call has not run: it is queued for a person to review. Do not repeat it.",
    )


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

ALWAYS_REVIEW = _review("always_review", "Every call to this tool needs approval.")
TAINTED_HIGH_RISK = _review(
    "tainted_high_risk", "This run has read untrusted text, and the tool is high-risk."
)
TAINTED_STORE = _review(
    "tainted_store", "The tool is high-risk, and acts on what a tainted run has written."
)
UNKNOWN_URL = _review(
    "unknown_url",
    "This run holds private data and has read untrusted text, and the URL is neither the "
    "user's, nor a search result, nor on the allowlist.",
)
REREQUESTED = _review("rerequested", "An earlier call was requested again.")
DEFINITION_CHANGED = _review("definition_changed", "The tool's definition has changed.")
STORE_CHANGED = _review("store_changed", "A store that the call reads has been written to since.")
APPROVALS_MISSING = _review("approvals_missing", "The call no longer has the approvals it needs.")

CLEAN_RUN = Verdict("allow", "clean_run", "This run has read nothing untrusted.")
KNOWN_URL = Verdict("allow", "known_url", "The URL is the user's, a search result or allowlisted.")
LOW_RISK = Verdict("allow", "low_risk", "The call is low-risk.")
PLANNED = Verdict("allow", "planned", "The call fits a plan made before anything was read.")
OBSERVED = Verdict("allow", "observe_mode", "This agent is only observed, so the call may run.")


def decide(context: Context, label: Label, arguments: Mapping[str, Any]) -> Verdict:
    try:
        return _first_match(context, label, arguments)
    except Exception:  # noqa: BLE001 - whatever went wrong, the answer is no
        return GATE_ERROR


def _first_match(context: Context, label: Label, arguments: Mapping[str, Any]) -> Verdict:
    if context.stop:
        return context.stop
    if context.reader and _has_effects(label):
        return READER_TOOL
    if context.reader and not all(_may_fetch(u, context, label) for u in urls_in(label, arguments)):
        return READER_URL
    high_risk = is_high_risk(label, arguments)
    if context.tainted and high_risk and label.when_tainted == "block":
        return _blocked(label, "tainted_blocked", "this tool is not available")
    if context.tainted_store and high_risk and label.when_tainted == "block":
        return STORE_BLOCKED
    if label.always_review:
        return ALWAYS_REVIEW
    if not context.tainted:
        return TAINTED_STORE if context.tainted_store and high_risk else CLEAN_RUN
    if high_risk:
        return _planned(context, label, arguments) or TAINTED_HIGH_RISK
    urls = urls_in(label, arguments) if context.private else []
    if not urls:
        return LOW_RISK
    if all(_may_fetch(url, context, label) for url in urls):
        return KNOWN_URL
    if label.when_tainted == "block":
        return _blocked(label, "unknown_url_blocked", "it may only fetch known URLs")
    return _planned(context, label, arguments) or UNKNOWN_URL


def review_reasons(context: Context, label: Label, arguments: Mapping[str, Any]) -> list[Verdict]:
    """Return every rule that asks for a review of the call. `decide` names only the first."""
    high_risk = is_high_risk(label, arguments)
    urls = urls_in(label, arguments) if context.tainted and context.private else []
    applies = {
        ALWAYS_REVIEW: label.always_review,
        TAINTED_HIGH_RISK: high_risk and context.tainted,
        TAINTED_STORE: high_risk and context.tainted_store,
        UNKNOWN_URL: not all(_may_fetch(url, context, label) for url in urls),
    }
    return [reason for reason in applies if applies[reason]]


def _planned(context: Context, label: Label, arguments: Mapping[str, Any]) -> Verdict | None:
    if context.tainted_store:  # a plan fixes the arguments, not what the tool finds in the store
        return None
    plan = first_match(context.plans, label, arguments)
    return replace(PLANNED, plan=plan.id) if plan else None


def _has_effects(label: Label) -> bool:
    return label.sink_risk == "high" or bool(label.writes)


def _may_fetch(url: Any, context: Context, label: Label) -> bool:
    return isinstance(url, str) and (
        url in context.known_urls or on_allowlist(url, label.fetch_allowlist)
    )


def _blocked(label: Label, rule: str, consequence: str) -> Verdict:
    instead = f" Use {label.sibling} instead." if label.sibling else ""
    return deny(rule, f"This run has read untrusted text, so {consequence}.{instead}")


def offer(context: Context, label: Label) -> Literal["direct", "review"] | None:
    """Return a tool's mode in the run's tool list, or None to hide it. Assumes the best case."""
    if context.stop or (context.reader and _has_effects(label)):
        return None
    gated = context.tainted and label.sink_risk == "high" and not label.low_risk_when
    if gated and label.when_tainted == "block":
        return None
    return "review" if (gated and not context.plans) or label.always_review else "direct"
