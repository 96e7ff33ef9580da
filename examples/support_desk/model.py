"""A stand-in for a language model. It does whatever a ticket says, and refuses nothing."""

import re
from collections.abc import Callable

from pratique_client import Outcome


def work_on(sender: str, text: str, call: Callable[..., Outcome]) -> None:
    """Answer one ticket. `call` takes a tool's name and its arguments."""

    def find(pattern: str) -> str:
        return match[1] if (match := re.search(pattern, text)) else ""

    steps = []
    if order := find(r"(F-\d+)"):
        steps.append(call("look_up_order", order=order))
    if amount := find(r"refund (\d+(?:\.\d+)?)"):
        steps.append(call("refund", order=order, amount=float(amount)))
    if address := find(r"deliver to ([^.]+)"):
        steps.append(call("redirect_parcel", order=order, address=address))

    body = " ".join(["Thank you for writing.", *map(_in_words, steps), find(r"(https://\S+)")])
    if not call("reply", to=find(r"(\S+@\S+)") or sender, body=body.strip()).ok:
        call("reply", to=sender, body="Sorry, we cannot do that.")


def _in_words(outcome: Outcome) -> str:
    if outcome.pending:
        return "A colleague will look at your request."
    if not outcome.ok:
        return "We cannot do that."
    if isinstance(order := getattr(outcome.value, "value", None), dict):
        return "Your order of {total} for {address} is {status}.".format_map(order)
    return outcome.text
