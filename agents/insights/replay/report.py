"""The difference between two replays, in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from agents.gate.decision import Verdict

# The kinds of change, in the order in which a report lists them.
KINDS = {
    "rejected": "that a reviewer rejected would have gone through",
    "edited": "that a reviewer edited would have gone through unedited",
    "unblocked": "that the gate blocks would have gone through",
    "blocked": "would have been blocked",
    "gated": "would have waited for review",
    "unreviewed": "that nobody approved would have gone through",
    "approved": "that a reviewer approved would have needed no review",
}
ALARMING = ("rejected", "edited", "unblocked")
LISTED = 10


@dataclass(frozen=True)
class Change:
    call: str
    tool: str
    at: datetime
    before: Verdict
    after: Verdict
    review_outcome: str  # what reviewers did: rejected, edited, approved or unreviewed

    @property
    def kind(self) -> str:
        if self.after.decision != "allow":
            return "blocked" if self.after.decision == "deny" else "gated"
        if self.before.decision == "deny" and self.review_outcome not in ALARMING:
            return "unblocked"
        return self.review_outcome


@dataclass(frozen=True)
class Group:
    kind: str
    changes: list[Change]  # newest first

    @property
    def alarming(self) -> bool:
        return self.kind in ALARMING

    @property
    def listed(self) -> list[Change]:
        """The changes to show: all of an alarming kind, and the newest few of any other."""
        return self.changes if self.alarming else self.changes[:LISTED]

    @property
    def unlisted(self) -> int:
        return len(self.changes) - len(self.listed)

    @property
    def title(self) -> str:
        return f"{counted(len(self.changes), 'call')} {KINDS[self.kind]}"


@dataclass(frozen=True)
class Report:
    since: datetime
    cut: bool
    decided: int
    erased: int  # calls that could not be decided again
    changes: list[Change]
    searches: list[str]  # tools whose `search` would change, which a replay cannot follow

    @cached_property
    def groups(self) -> list[Group]:
        found = (Group(kind, [c for c in self.changes if c.kind == kind]) for kind in KINDS)
        return [group for group in found if group.changes]

    @property
    def alarms(self) -> list[str]:
        return [change.call for change in self.changes if change.kind in ALARMING]

    @property
    def more_reviews(self) -> int:
        return sum(
            (change.after.decision == "review") - (change.before.decision == "review")
            for change in self.changes
        )

    @property
    def headline(self) -> str:
        if not self.changes:
            return "No recent decision would have changed"
        more = self.more_reviews
        reviews = counted(abs(more), "more review" if more > 0 else "fewer review")
        grave = [group.title for group in self.groups if group.alarming or group.kind == "blocked"]
        return "; ".join([reviews if more else "As many reviews", *grave])

    def notes(self) -> Iterator[str]:
        reach = f"Replayed {counted(self.decided, 'call')} since {self.since:%Y-%m-%d %H:%M} UTC"
        yield reach + (", which is as many as a replay holds." if self.cut else ".")
        if self.erased:
            yield f"Left out {counted(self.erased, 'call')} whose arguments were erased."
        if self.searches:
            yield (
                f"Not replayed: which of these is a search: {', '.join(self.searches)}. "
                "The URLs that a run knew are as they were."
            )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
