"""The gate in miniature. It shares no code with the product, and favours the obvious over the fast.

A context is a set of facts: TAINTED, PRIVATE, the ids of sources, and ("url", a known URL).
"""

from dataclasses import dataclass, field

TAINTED, PRIVATE = "tainted", "private"
LISTED = "https://docs.test/"  # the one URL on any allowlist


@dataclass(eq=False)
class Run:
    parent: "Run | None" = None
    continues: "Run | None" = None
    ended: bool = False
    facts: set = field(default_factory=set)

    @property
    def head(self):
        return self.parent.head if self.parent else self

    def hears(self, other):
        return (
            other is self.continues
            or other.parent is self
            or (not self.ended and other.head is self.head)
        )


@dataclass(eq=False)
class Call:
    run: Run
    tool: str
    url: str
    facts: frozenset  # its run's, when it was made
    state: str = ""
    version: int = 1
    needed: int = 1
    voters: set = field(default_factory=set)
    repeated: bool = False


class Gate:
    def __init__(self, labels):
        self.labels = labels
        self.runs = []
        self.store = set()

    def start(self, parent=None, continues=None):
        self.runs.append(run := Run(parent, continues))
        self.learn(run, set())
        return run

    def learn(self, run, facts):
        run.facts |= facts
        while behind := [
            (a, b) for a in self.runs for b in self.runs if a.hears(b) and not b.facts <= a.facts
        ]:
            for hearer, speaker in behind:
                hearer.facts |= speaker.facts

    def decision(self, call):
        label = self.labels[call.tool]
        high = label["sink_risk"] == "high"
        known = ("url", call.url) in call.facts or (
            call.url == LISTED and label.get("fetch_allowlist")
        )
        steered = TAINTED in call.facts or (label.get("reads") and TAINTED in self.store)
        leaks = {TAINTED, PRIVATE} <= call.facts and label.get("url_arguments") and not known
        blocks = label.get("when_tainted") == "block"
        if high and steered and blocks:
            return "deny"
        if label.get("always_review") or (high and steered):
            return "review"
        if leaks:
            return "deny" if blocks else "review"
        return "allow"

    def draft(self, run, tool, url):
        needed = self.labels[tool].get("approvals", 1)
        return Call(run, tool, url, frozenset(run.facts), needed=needed)

    def propose(self, run, requests):
        calls = [self.draft(run, tool, url) for tool, url in requests]
        for call in calls:
            decision = "deny" if run.ended else self.decision(call)
            call.state = {"deny": "denied", "review": "queued", "allow": "dispatched"}[decision]
            if decision == "allow":
                self.execute(call)
        return calls

    def execute(self, call, output=frozenset()):
        """What running a tool passes on: at its start, and again with its output."""
        label = self.labels[call.tool]
        gained = {fact for fact in (TAINTED, PRIVATE) if label[_FIELD[fact]]}
        gained |= self.store if label.get("reads") else set()
        self.learn(call.run, gained | output)
        if TAINTED in gained:
            call.facts |= {"tainted output"}
        if label.get("writes"):
            self.store |= {f for f in call.run.facts if f != TAINTED and not isinstance(f, tuple)}
            self.store |= {TAINTED} if call.facts & {TAINTED, "tainted output"} else set()

    def approve(self, call, voter, version, url):
        """The HTTP status."""
        if call.state != "queued" or version != call.version:
            return 409
        if url != call.url:
            if self.decision(Call(call.run, call.tool, url, call.facts)) == "deny":
                return 400
            call.url, call.version, call.voters = url, version + 1, set()
        if voter in call.voters:
            return 409
        call.voters.add(voter)
        if len(call.voters) >= call.needed:
            call.state = "approved"
        return 200

    def claim(self, call):
        if call.state != "approved":
            return 409
        if self.decision(call) == "deny":
            call.state = "denied"
            return 409
        call.state = "dispatched"
        self.execute(call)
        return 200

    def move(self, call, **moves):
        if call.state not in moves:
            return 409
        call.state = moves[call.state]
        return 200

    def rerequest(self, call):
        """The new call, or None if there can be none."""
        again = self.draft(call.run, call.tool, call.url)
        over = call.state in ("expired", "cancelled", "failed")
        if not over or call.repeated or self.decision(again) == "deny":
            return None
        call.repeated, again.state = True, "queued"
        return again


_FIELD = {TAINTED: "source", PRIVATE: "private"}
