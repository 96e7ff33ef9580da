"""What the review of a call requires, and whether its approvals still meet that.

Reviewers are asked about one version of a call, for stated rules (`review_rules`), and about the
stores that it reads as they were then (`store_version`). The call needs `approvals_needed` votes
from each group that decides it. Each edit, vote and claim judges the call again. If the rules or
stores have changed, the call gets a new version, with no votes. If only who must approve or how
many has changed, the votes that still count are kept.

The run's user may approve in staff's place only while `Call.approver` says so.
"""

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from agents import states
from agents.actors import Actor
from agents.calls import previews, routing
from agents.calls.digests import call_digest
from agents.calls.facts import Facts
from agents.gate import approvers, decision
from agents.gate.decision import Requirement, Verdict
from agents.gate.label import Label
from agents.models import Call, ReviewGroup, Role, Seat, Vote
from agents.plans import using
from agents.runs import stores
from agents.states import State
from agents.tools import defaults


def ask(facts: Facts, verdict: Verdict) -> None:
    """Set the requirements of a call that is about to be saved as queued."""
    call, label = facts.call, facts.label
    asked = sorted({each.requirement for each in (verdict, *facts.review_reasons())})
    routing.place(call, asked, facts.outlook)
    if decision.TAINTED_STORE.rule in call.review_rules:
        call.risk = max(call.risk, Call.Risk.HIGH)
    call.store_version = stores.version(call, label)
    previews.expect(call, label.preview)
    call.approvals_needed = max(call.approvals_needed, label.approvals)
    assign(facts)


def assign(facts: Facts) -> None:
    """Work out anew who decides a call. One that has once needed staff stays theirs."""
    call = facts.call
    if call.approver == approvers.STAFF or call.approvals_needed > 1 or call.run.paused_at:
        call.approver = approvers.STAFF
    else:
        call.approver = facts.approver(call.review_rules)


def drop_lapsed_limits(facts: Facts) -> None:
    """After an edit, stop asking about the limits that the call no longer breaks.

    Its approval then does not cover them, should it break one again before it runs. Their groups
    must still approve, or one group could edit another's say away.
    """
    broken = {each.requirement for each in facts.review_reasons()}
    kept = set()
    for asked in map(Requirement.parse, facts.call.review_rules):
        lapsed = asked.rule in decision.LIMITS and str(asked) not in broken
        kept.add(Requirement(decision.EDITED_TO_FIT.rule, group=asked.group) if lapsed else asked)
    facts.call.review_rules = sorted(map(str, kept))


def approvals(*calls: Call) -> QuerySet[Vote]:
    """Return the votes that count for each call in the group whose turn it is."""
    seat = Seat.objects.filter(member=OuterRef("member"), group=OuterRef("call__group"))
    return standing_votes(*calls).filter(Q(call__group=None) | Q(member=None) | Exists(seat))


def standing_votes(*calls: Call) -> QuerySet[Vote]:
    """Return the approvals of each call's saved version, by those who may still give them."""
    by_user = Q(member=None, call__in=[c for c in calls if c.approver != approvers.STAFF])
    return Vote.objects.filter(
        by_user | Q(member__roles__contains=Role.REVIEWER.value),
        call__in=calls,
        approves=True,
        version=F("call__version"),
        digest=F("call__digest"),
    )


def awaited(call: Call) -> list[ReviewGroup]:
    """Return the groups that have yet to approve a waiting call."""
    votes, needed = standing_votes(call), call.approvals_needed
    groups = routing.deciders(call)
    return [each for each in groups if votes.filter(member__seats__group=each).count() < needed]


def have_votes(call: Call, label: Label) -> bool:
    """Return whether enough reviewers approve. A new label can only raise the number needed.

    A call that needs several groups passes to the first that has yet to approve.
    """
    call.approvals_needed = max(call.approvals_needed, label.approvals)
    if not routing.follows_rules(call):
        return approvals(call).count() >= call.approvals_needed
    if groups := awaited(call):
        call.group = groups[0]
    return not groups and standing_votes(call).count() >= call.approvals_needed


def obstacle(facts: Facts) -> Verdict | None:
    """Return why no vote for this version can let the call run: a denial, or a new question."""
    call = facts.call
    # The plan's use is spent already, so all that matters now is that the plan still stands.
    plans = [call.plan] if call.plan and using.in_force(call.plan, facts.tool, call.run) else []
    verdict = facts.judge(plans)
    if verdict.decision == "deny" or (verdict.decision == "review" and not call.review_rules):
        return verdict
    if call.review_rules and (denial := previews.denial(facts)):
        return denial
    if call.definition_digest not in ("", facts.tool.definition_digest) and not call.observed_rule:
        return decision.DEFINITION_CHANGED
    if call.review_rules and _store_changed(call, facts.label):
        return decision.STORE_CHANGED
    reasons = facts.review_reasons() if verdict.decision == "review" else []
    return next((each for each in reasons if each.requirement not in call.review_rules), None)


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
    if call.defaults is not None and call.definition_digest != tool.definition_digest:
        given = defaults.without(call.arguments, call.defaults)
        call.arguments, call.defaults = defaults.filled(tool.parameters, given)
        call.digest = call_digest(call.tool, call.arguments, call.own_content)
    if verdict != decision.APPROVALS_MISSING:
        ask(facts, verdict)
        call.version += 1
    call.decision, call.rule = verdict.decision, verdict.rule
    call.label_version, call.definition_digest = tool.label_version, tool.definition_digest
    call.reviewed_at = None
    if facts.label.when_tainted != "plan_or_block":  # there, only its plan keeps it from a denial
        call.plan = None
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
