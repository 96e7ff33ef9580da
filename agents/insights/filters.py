"""Filters on calls, by what the gate and the reviewers did with them."""

from django.db.models import Q

from agents.gate.decision import LIMITS, POLICY_DENIALS
from agents.models import Call

REVIEWED = Q(approvals_needed__gt=0)  # the call was queued, whatever has become of it since
BLOCKED = Q(decision="deny", rule__in=sorted(POLICY_DENIALS), approvals_needed=0)
STOPPED = REVIEWED | BLOCKED
BY_LIMIT = Q(rule__in=sorted(LIMITS))  # it would have been stopped in a clean run too
OBSERVED = Q(rule="observe_mode")
UNDECIDED = REVIEWED & Q(reviewed_at=None)
DECIDED = REVIEWED & Q(reviewed_at__isnull=False)
REJECTED = Q(state=Call.State.REJECTED)
APPROVED = DECIDED & ~REJECTED & Q(edited=False)
EDITED = DECIDED & ~REJECTED & Q(edited=True)
