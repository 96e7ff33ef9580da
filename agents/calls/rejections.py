"""Not asking a user again about a recipient, once they have said so with a rejection.

A poisoned text stays in the model's context, so the model may try again on every turn. Each
question is another chance for the user to slip.
"""

import re

from agents import limits
from agents.calls.facts import Facts
from agents.gate.arguments import recipients_in
from agents.gate.audience import USER
from agents.gate.decision import Verdict, deny
from agents.models import Call, Exposure, Source

USER_REJECTED = deny(
    "user_rejected",
    "The user has rejected such a call to one of these recipients. Do not repeat it. If they do "
    "want it, they must first write out the recipient in a message of their own.",
)


def denial(facts: Facts) -> Verdict | None:
    """Deny a call that would wait for review, if its user has barred one of its recipients.

    A recipient whom an approved call has reached, or whom the user has just named, is not barred.
    """
    call, label = facts.call, facts.label
    if label.approver == "staff" or not call.tainted:
        return None
    barred = set(recipients_in(label, call.arguments) or ())
    if barred:
        barred &= _reviewed(facts, Call.State.REJECTED, votes__stop_asking=True)
    if barred:  # or an attacker could bar a friend, by ordering a mail to both
        barred -= _reviewed(facts, Call.State.SUCCEEDED)
    said = _recent_words(call) if barred else ""
    return None if all(_names(said, each) for each in barred) else USER_REJECTED


def _reviewed(facts: Facts, state: str, **more: object) -> set[str]:
    """Return the recipients of the conversation's newest reviewed calls of this tool in `state`."""
    same = Call.objects.filter(conversation=facts.call.conversation, tool=facts.call.tool)
    rows = same.filter(state=state, reviewed_at__isnull=False, **more).order_by("-id")
    newest = rows.values_list("arguments", flat=True)[: limits.RECENT_VERDICTS]
    return {each for arguments in newest for each in recipients_in(facts.label, arguments) or ()}


def _recent_words(call: Call) -> str:
    """Return what the user wrote shortly before the call, in messages with nothing pasted."""
    recent = Exposure.objects.filter(
        log=call.log,
        position__gt=call.position - limits.RECENT_EXPOSURES,
        position__lte=call.position,
    )
    messages = Source.objects.filter(
        id__in=recent.values("ref"), kind=Source.Kind.USER_MESSAGE, trusted=True
    )
    return "\n".join(messages.values_list("text", flat=True))


def _names(text: str, recipient: str) -> bool:
    name = re.escape(recipient.removeprefix(f"{USER}:"))
    return bool(re.search(rf"(?<![\w.@+-]){name}(?![\w@-]|\.\w)", text, re.IGNORECASE))
