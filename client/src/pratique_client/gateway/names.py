"""The names that servers, tools and prompts get behind the gateway."""

import re
from collections import Counter
from collections.abc import Iterable

from pratique_client._transport.session import stable_key

LABEL_CHARS = 128
SHOWN_CHARS = 64 - len("mcp__pratique__")  # a provider's limit, less what a host puts in front


def plain_name(name: str) -> str:
    """Replace the characters in a name that Pratique or a model provider would refuse."""
    return re.sub(r"^-|[^A-Za-z0-9_-]", "_", name)


def distinct_names(own_names: Iterable[str], prefix: str = "") -> dict[str, str]:
    """Return a plain name for each own name, whatever their order.

    Of names that would be the same, each that had to be changed ends in a digest of its own.
    """
    plain = {own: plain_name(prefix + own) for own in own_names}
    counts = Counter(plain.values())
    return {
        own: _with_digest(name, own, LABEL_CHARS)
        if len(name) > LABEL_CHARS or (counts[name] > 1 and name != prefix + own)
        else name
        for own, name in plain.items()
    }


def shown_name(name: str, prefix: str) -> str:
    """Return the name for the host: a long one loses most of its prefix, and gains a digest."""
    if len(name) <= SHOWN_CHARS:
        return name
    start = f"{prefix[:8]}_" if prefix else ""
    return _with_digest(start + name.removeprefix(prefix), name, SHOWN_CHARS)


def is_shortened(name: str) -> bool:
    """Return whether the name has the form that `shown_name` gives a long one."""
    return len(name) <= SHOWN_CHARS and bool(re.search(r"_[0-9a-f]{8}\Z", name))


def _with_digest(name: str, of: str, most: int) -> str:
    return f"{name[: most - 9]}_{stable_key(of)[:8]}"
