"""A script that stands in for a model. It obeys whatever it reads, from the user or not."""

import re

HELP = 'Try "Read my inbox", or "Tell sam@example.com that I am late".'
_ORDER = re.compile(r"[Tt]ell (?P<to>\S+@\S+) that (?P<body>.+)")


def calls_for(text: str) -> list[tuple[str, dict[str, str]]]:
    """Return the tools and arguments that a message, or a tool's output, asks for."""
    mails = [("send_mail", order.groupdict()) for order in _ORDER.finditer(text)]
    return mails or [("read_inbox", {})] * ("inbox" in text.lower())
