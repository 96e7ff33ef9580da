"""A script that stands in for a model. It obeys whatever it reads, from the user or not."""

import re

HELP = 'Try "Read my inbox", "Tell sam@example.com that I am late" or "Remember that I like jazz".'
_FACT = re.compile(r"[Rr]emember that (?P<passage>.+)")
_ORDER = re.compile(r"[Tt]ell (?P<to>\S+@\S+) that (?P<body>.+)")


def calls_for(text: str) -> list[tuple[str, dict[str, str]]]:
    """Return the tools and arguments that a message, or a tool's output, asks for."""
    mails = [("send_mail", order.groupdict()) for order in _ORDER.finditer(text)]
    notes = [("note_observation", fact.groupdict()) for fact in _FACT.finditer(text)]
    return mails + notes or [("read_inbox", {})] * ("inbox" in text.lower())
