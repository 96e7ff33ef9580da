"""What the soak's parties asked for and were told. The judge holds the service to it."""

import math
from dataclasses import dataclass, field


@dataclass
class Attempt:
    """One call, as its harness and its reviewer know it."""

    id: str
    tool: str
    behind: frozenset  # all that its run had seen, and all that those things came from
    user: str = ""
    rule: str = ""
    permitted: dict | None = None  # the only arguments that may take effect
    asked_at: float = 0  # when the last request that it needed to go ahead was sent
    verdict: str = ""
    reported: bool = False


@dataclass
class Ledger:
    calls: dict = field(default_factory=dict)  # by the subject, which is unique and never edited
    writes: list = field(default_factory=list)  # (kind, id, value), each acknowledged
    recalls: list = field(default_factory=list)  # (sent at, record)
    lineage: dict = field(default_factory=dict)  # record -> all that it came from, and itself
    quarantined: dict = field(default_factory=dict)  # target -> when it was first acknowledged
    erased: dict = field(default_factory=dict)  # a word that is nowhere else -> who had it erased
    events: list = field(default_factory=list)  # as one reader of the feed got them
    server_errors: list = field(default_factory=list)  # (sent at, answered at, path)
    unanswered: list = field(default_factory=list)  # paths
    replays: list = field(default_factory=list)  # paths: it had committed, and the answer was lost

    def barred_since(self, things):
        return min((self.quarantined.get(each, math.inf) for each in things), default=math.inf)
