from dataclasses import dataclass, field
from typing import Any

from agents.models import Call


@dataclass(frozen=True)
class Outcome:
    """The result of one attempt to send. `failed` is a promise that nothing took effect."""

    state: Call.State
    summary: str  # in our own words: another server's are untrusted
    receipt: dict[str, Any] = field(default_factory=dict)
    answer: str = ""  # a webhook's response body, or whom a mail server refused; never logged
    truncated: bool = False

    @property
    def succeeded(self) -> bool:
        return self.state == Call.State.SUCCEEDED
