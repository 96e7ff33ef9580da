"""Who decides a call that waits for review: staff, the run's user, or either."""

from collections.abc import Iterable

from agents.gate import decision
from agents.gate.decision import Requirement, Situation
from agents.gate.label import Label

ALL = STAFF, USER, EITHER = "staff", "user", "either"

# The rules that a user's approval can meet. Any other needs staff, so a new rule does too.
_FOR_USERS = {
    verdict.rule
    for verdict in (
        decision.ALWAYS_REVIEW,
        decision.TAINTED_HIGH_RISK,
        decision.TAINTED_STORE,
        decision.UNKNOWN_URL,
        # These three only ask again what was asked before.
        decision.REREQUESTED,
        decision.STORE_CHANGED,
        decision.APPROVER_CHANGED,
    )
}


def users_can_meet(requirements: Iterable[str]) -> bool:
    return all(Requirement.parse(each).rule in _FOR_USERS for each in requirements)


def approver_of(
    now: Situation, label: Label, requirements: Iterable[str], *, outsiders: bool = False
) -> str:
    """Return who decides a call with these requirements. If one needs staff, the whole call does.

    `outsiders` says that they write to the agent, so that its user may be the attacker.
    """
    if label.decided_by == STAFF or outsiders or not users_can_meet(requirements):
        return STAFF
    # An unattended run may have read what its user may not learn, and the call may repeat it.
    readable = now.people.directory.may_read(decision.audience_of(now, label), now.people.user)
    return label.approver if readable else STAFF
