"""What the review of a call requires, and whether its approvals still meet that.

Reviewers are asked about one version of a call, for stated rules (`review_rules`), and about the
stores that it reads as they were then (`store_version`). The call needs `approvals_needed` votes
from its `group`. Each edit, vote and claim judges the call again. If the rules or stores have
changed, the call gets a new version, with no votes. If only who must approve or how many has
changed, the votes that still count are kept.
"""

from collections.abc import Sequence

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from agents import states
from agents.actors import Actor
from agents.calls import routing
from agents.calls.facts import Facts
from agents.gate import decision
from agents.gate.decision import Verdict
from agents.gate.label import Label
from agents.models import Call, Plan, Role, Seat, Vote
from agents.runs import stores
from agents.states import State


def ask(facts: Facts, verdict: Verdict) -> None:
    """Set the requirements of a call that is about to be saved as queued."""
    call, label = facts.call, facts.label
    routing.place(call)
    call.review_rules = sorted({verdict.rule, *(each.rule for each in facts.review_reasons())})
    if decision.TAINTED_STORE.rule in call.review_rules:
        call.risk = max(call.risk, Call.Risk.HIGH)
    call.store_version = stores.version(call, label)
    call.approvals_needed = max(call.approvals_needed, label.approvals)


def approvals(*calls: Call) -> QuerySet[Vote]:
    """Return the votes that count: for a call's saved version, by people who still review it."""
    seat = Seat.objects.filter(member=OuterRef("member"), group=OuterRef("call__group"))
    return Vote.objects.filter(
        Q(call__group=None) | Exists(seat),
        call__in=calls,
        approves=True,
        version=F("call__version"),
        digest=F("call__digest"),
        member__roles__contains=Role.REVIEWER.value,
    )


def have_votes(call: Call, label: Label) -> bool:
    """Return whether enough reviewers approve. A new label can only raise the number needed."""
    call.approvals_needed = max(call.approvals_needed, label.approvals)
    return approvals(call).count() >= call.approvals_needed


def obstacle(facts: Facts, plans: Sequence[Plan] = ()) -> Verdict | None:
    """Return why no vote for this version can let the call run: a denial, or a new question."""
    call, verdict = facts.call, facts.judge(plans)
    if verdict.decision == "deny" or (verdict.decision == "review" and not call.review_rules):
        return verdict
    if call.definition_digest not in ("", facts.tool.definition_digest) and not call.observed_rule:
        return decision.DEFINITION_CHANGED
    if call.review_rules and _store_changed(call, facts.label):
        return decision.STORE_CHANGED
    reasons = facts.review_reasons() if verdict.decision == "review" else []
    return next((each for each in reasons if each.rule not in call.review_rules), None)


def send_back(actor: Actor, facts: Facts, verdict: Verdict) -> None:
    """Deny a waiting call or queue it again, as `verdict` says."""
    call = facts.call
    if verdict.decision == "review":
        requeue(actor, facts, verdict)
    else:
        call.decision, call.rule = verdict.decision, verdict.rule
        states.move(actor, call, State.DENIED, reason=verdict.reason, rule=verdict.rule)


def requeue(actor: Actor, facts: Facts, verdict: Verdict) -> None:
    """Send a call back to review: as a new version, unless all that it lacks is votes."""
    call, tool = facts.call, facts.tool
    if verdict != decision.APPROVALS_MISSING:
        ask(facts, verdict)
        call.version += 1
    call.decision, call.rule = verdict.decision, verdict.rule
    call.label_version, call.definition_digest = tool.label_version, tool.definition_digest
    call.reviewed_at = call.plan = None
    within = facts.label.deadline_seconds
    states.move(actor, call, State.QUEUED, reason=verdict.reason, within=within, rule=verdict.rule)


def _store_changed(call: Call, label: Label) -> bool:
    """Return whether a write began after this version was queued, or ended after its first vote."""
    if call.store_version != stores.version(call, label):
        return True
    if not (read := stores.totals(call.tenant_id, stores.read_by(call, label))):
        return False
    votes = call.votes.filter(version=call.version, digest=call.digest)
    return votes.filter(created_at__lt=max(each.written_at for each in read)).exists()
