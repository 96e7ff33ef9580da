"""What people have done with a call, for the timeline on its card."""

from dataclasses import dataclass, field
from datetime import datetime

from agents.gate.decision import EXPLANATIONS
from agents.gate.label import Label
from agents.models import AuditEvent, Call, ReviewGroup
from console.pages.queue.changes import Change, changes

WHY = EXPLANATIONS | {  # by rule; these two come from outside the gate
    "quarantine_lifted": "A quarantine held this call, and no longer does.",
    "restored": "The service was restored from a backup, which voids earlier approvals.",
}
SENT_BACK = "Sent back for a fresh decision"
_WORDS = {  # audit action -> what happened; votes and edits have rows of their own
    "call.approved": "Fully approved",
    "call.queued": SENT_BACK,
    "call.voided": SENT_BACK,
    "call.denied": "Refused by the gate",
    "call.held": "Held by a quarantine",
    "call.flagged": "Flagged by a detector",
    "call.reserved": "Reserved by {}",
    "call.unreserved": "Reservation given up by {}",
    "call.rerouted": "Handed to {group} by {}",
    "call.reassigned": "Who decides it was changed by {}",
    "call.linked": "Its user was given a link",
    "call.expired": "Expired",
    "call.cancelled": "Cancelled by {}",
    "call.dispatched": "Started",
    "call.succeeded": "Took effect",
    "call.failed": "Failed",
    "call.unknown": "No clear answer came",
}


@dataclass(frozen=True)
class Moment:
    at: datetime
    words: str
    note: str = ""
    changes: list[Change] = field(default_factory=list)


def history_of(call: Call, label: Label) -> list[Moment]:
    moments = [Moment(call.created_at, "Requested again" if call.previous_id else "Requested")]
    for edit in call.edits.select_related("member"):
        words = f"{edit.by} edited it, making version {edit.version}"
        moments.append(Moment(edit.created_at, words, "", changes(edit.before, edit.after, label)))
    for vote in call.votes.select_related("member"):
        words = f"{vote.by} {'approved' if vote.approves else 'rejected'}"
        which = "it" if vote.version == call.version else f"version {vote.version}, since replaced"
        moments.append(Moment(vote.created_at, f"{words} {which}", vote.reason))
    events = AuditEvent.objects.filter(tenant_id=call.tenant_id, subject=call.id)
    for event in events.filter(action__in=_WORDS):
        if event.action != "call.approved" or call.approvals_needed > 1:
            group = _group(event) if event.action == "call.rerouted" else ""
            words = _WORDS[event.action].format(event.actor_name, group=group)
            settled = f", as {event.actor_name} found" * bool(event.detail.get("settled"))
            why = WHY.get(event.detail.get("rule"), "") if words == SENT_BACK else ""
            moments.append(Moment(event.created_at, words + settled, why))
    return sorted(moments, key=lambda moment: moment.at)


def _group(event: AuditEvent) -> str:
    if not (id := event.detail.get("group")):
        return "all reviewers"
    found = ReviewGroup.objects.filter(tenant_id=event.tenant_id, id=id).first()
    return found.name if found else "a group since deleted"
