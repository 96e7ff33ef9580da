"""The gate in miniature. It shares no code with the product, and favours the obvious over the fast.

A context is a set of facts: TAINTED, PRIVATE, ids of sources and runs, and ("url", a known URL).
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
    planner: "Run | None" = None
    id: str = ""  # the API's
    plans: list = field(default_factory=list)  # (tool, url), once for each use that is left

    @property
    def line(self):
        above = [run for run in (self.parent, self.continues) if run]
        return {self}.union(*(run.line for run in above))

    @property
    def head(self):
        return self.parent.head if self.parent else self

    @property
    def first(self):
        giver = self.parent or self.continues
        return giver.first if giver else self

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
    asked: set = field(default_factory=set)  # the reasons that its reviewers were given
    writes: int = 0  # how many the store had had by then
    ran: bool = False
    repeated: bool = False
    carries: bool = False  # its URL was given as a handle


class Gate:
    def __init__(self, labels):
        self.labels = labels
        self.runs = []
        self.calls = []
        self.store = set()
        self.writes = 0
        self.handles = {}  # source -> its text, and whether its reader was private

    def start(self, parent=None, continues=None):
        self.runs.append(run := Run(parent, continues))
        self.learn(run, set())
        return run

    def start_reader(self, planner):
        self.runs.append(run := Run(planner=planner, facts=planner.facts | {TAINTED}))
        return run

    def answer(self, reader, id, source, text):
        self.handles[source] = (text, PRIVATE in reader.facts)
        reader.facts.add(source)
        reader.ended = True
        self.learn(
            reader.planner, {f for f in reader.facts if isinstance(f, str)} - {TAINTED} | {id}
        )

    def declare(self, run, tool, url):
        label = self.labels[tool]
        gated = label.get("always_review") or label.get("when_tainted") == "block"
        if run.ended or TAINTED in run.facts or gated or label.get("approvals", 1) > 1:
            return "deny"
        run.plans.append((tool, url))
        return "allow"

    def spend_plan(self, call):
        label = self.labels[call.tool]
        reviewed = label.get("always_review") or label.get("approvals", 1) > 1
        if reviewed or (label.get("reads") and TAINTED in self.store):
            return False
        for run in self.runs:
            if run in call.run.line and (call.tool, call.url) in run.plans:
                run.plans.remove((call.tool, call.url))
                return True
        return False

    def learn(self, run, facts):
        run.facts |= facts
        while behind := [
            (a, b) for a in self.runs for b in self.runs if a.hears(b) and not b.facts <= a.facts
        ]:
            for hearer, speaker in behind:
                hearer.facts |= speaker.facts

    def decision(self, call):
        return self.judge(call)[0]

    def judge(self, call):
        """The decision, and every reason for a review."""
        label = self.labels[call.tool]
        high = label["sink_risk"] == "high"
        known = ("url", call.url) in call.facts or (
            call.url == LISTED and label.get("fetch_allowlist")
        )
        bad_store = label.get("reads") and TAINTED in self.store
        steered = TAINTED in call.facts or bad_store
        leaks = {TAINTED, PRIVATE} <= call.facts and label.get("url_arguments") and not known
        blocks = label.get("when_tainted") == "block"
        reaches_out = high or label.get("writes") or (label.get("url_arguments") and not known)
        if (high and steered and blocks) or (call.run.planner and reaches_out):
            return "deny", set()
        reasons = {
            "always": label.get("always_review"),
            "run": high and TAINTED in call.facts,
            "store": high and bad_store,
            "url": leaks,
        }
        reasons = {name for name in reasons if reasons[name]}
        if reasons == {"url"} and blocks:
            return "deny", set()
        return "review" if reasons else "allow", reasons

    def ask(self, call):
        call.state, call.asked, call.writes = "queued", self.judge(call)[1], self.writes
        call.needed = max(call.needed, self.labels[call.tool].get("approvals", 1))

    def stands(self, call):
        """Judge a waiting call again, and say whether votes for it still count."""
        decision, reasons = self.judge(call)
        written = self.labels[call.tool].get("reads") and call.writes != self.writes
        if decision == "deny":
            call.state = "denied"
        elif written or reasons - call.asked:
            self.ask(call)
            call.version, call.voters = call.version + 1, set()
        else:
            call.needed = max(call.needed, self.labels[call.tool].get("approvals", 1))
            return True
        return False

    def draft(self, run, tool, url, carries=False):
        needed = self.labels[tool].get("approvals", 1)
        facts = set(run.facts)
        if url in self.handles and url in facts:
            (url, private), carries = self.handles[url], True
            facts |= {PRIVATE} if private else set()
        facts |= {TAINTED} if carries else set()
        return Call(run, tool, url, frozenset(facts), needed=needed, carries=carries)

    def propose(self, run, requests):
        calls = [self.draft(run, tool, url) for tool, url in requests]
        for call in calls:
            decision = "deny" if run.ended or call.url in self.handles else self.decision(call)
            if decision == "review" and self.spend_plan(call):
                decision = "allow"
            if decision == "review" and self.queue_is_full(run):
                decision = "deny"
            self.calls.append(call)
            call.state = {"deny": "denied", "review": "queued", "allow": "dispatched"}[decision]
            if decision == "review":
                self.ask(call)
            if decision == "allow":
                self.execute(call)
        return calls

    def queue_is_full(self, run):
        return sum(c.state == "queued" and c.run.first is run.first for c in self.calls) >= 25

    def execute(self, call, output=frozenset()):
        """What running a tool passes on: at its start, and again with its output."""
        label = self.labels[call.tool]
        gained = {fact for fact in (TAINTED, PRIVATE) if label[_FIELD[fact]]}
        gained |= self.store if label.get("reads") else set()
        self.learn(call.run, gained | output | ({TAINTED} if call.carries else set()))
        if TAINTED in gained:
            call.facts |= {"tainted output"}
        if label.get("writes"):
            self.writes += not call.ran
            self.store |= {f for f in call.run.facts if f != TAINTED and not isinstance(f, tuple)}
            self.store.add(call.run.id)
            self.store |= {TAINTED} if call.facts & {TAINTED, "tainted output"} else set()
        call.ran = True

    def refuse_result(self, call):
        """The model may see an output whose report was refused."""
        label = self.labels[call.tool]
        tainted_input = call.facts & {TAINTED, "tainted output"}
        bad_store = label.get("reads") and TAINTED in self.store
        trusted = call.ran and not (tainted_input or label["source"] or bad_store)
        self.learn(call.run, {PRIVATE} if trusted else {PRIVATE, TAINTED})

    def approve(self, call, voter, version, url):
        """The HTTP status."""
        if call.state != "queued" or version != call.version or not self.stands(call):
            return 409
        if url != call.url:
            if self.decision(Call(call.run, call.tool, url, call.facts)) == "deny":
                return 400
            call.url = url
            if not self.stands(call):
                return 200
            call.version, call.voters = version + 1, set()
        if voter in call.voters:
            return 409
        call.voters.add(voter)
        if len(call.voters) >= call.needed:
            call.state = "approved"
        return 200

    def claim(self, call):
        if call.state == "dispatched" and self.labels[call.tool].get("reads"):
            self.learn(call.run, self.store - {TAINTED, PRIVATE})  # it may read yet
        if call.state != "approved" or not self.stands(call):
            return 409
        if len(call.voters) < call.needed:
            call.state = "queued"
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
        again = self.draft(call.run, call.tool, call.url, call.carries)
        over = call.state in ("expired", "cancelled", "failed")
        refused = self.queue_is_full(call.run) or self.decision(again) == "deny"
        if not over or call.repeated or refused:
            return None
        call.repeated = True
        self.ask(again)
        self.calls.append(again)
        return again


_FIELD = {TAINTED: "source", PRIVATE: "private"}
