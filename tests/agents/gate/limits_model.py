"""The four limits in miniature, written from the design. It shares no code with the product.

A context is a set of facts: TAINTED, and (STATED or PRESUMED, a list of who may learn a text).
An audience is worked out as a set, from the few PEOPLE that there are. A label is a table, as a
policy file gives it.
"""

from dataclasses import dataclass, field, replace

TAINTED, STATED, PRESUMED = "tainted", "stated", "presumed"
HANA, OMAR, FAY = "hana@acme.test", "omar@acme.test", "fay@acme.test"
KIM, EVE = "kim@buyer.test", "eve@evil.test"
PEOPLE = {HANA, OMAR, FAY, KIM, EVE, "whoever@acme.test"}
HR_LIST = "people@acme.test"  # the address of the audience "hr"


@dataclass(eq=False)
class Run:
    agent: str
    user: str  # one of PEOPLE
    link: str = ""  # how it got its work from `giver`: parent, continues or branch_of
    giver: "Run | None" = None
    order: str = ""  # what the harness gave for a plan's blank
    ended: bool = False
    facts: set = field(default_factory=set)

    @property
    def line(self):
        return [*self.giver.line, self] if self.giver else [self]

    @property
    def head(self):
        return self.giver.head if self.link == "parent" else self

    def hears(self, other):
        """Nothing that limits a call passes from a branch to its parent."""
        if other is self.giver and self.link != "parent":
            return self.link == "continues" or not self.ended
        child = other.giver is self and other.link == "parent"
        return child or (not self.ended and other.head is self.head)


@dataclass(eq=False)
class Call:
    run: Run
    tool: str
    arguments: dict
    facts: frozenset  # its run's, when it was made
    follows: list  # the private calls whose output its model may have seen
    state: str = ""
    version: int = 1
    plan: "Plan | None" = None
    asked: set = field(default_factory=set)  # the requirements that its reviewers were given
    spends: bool = False
    total: int | None = None  # in its output, if its run was shown that


@dataclass(eq=False)
class Plan:
    tool: str
    rules: dict
    uses: int
    retired: bool = False


class Gate:
    def __init__(self, labels, audiences, observed, unattended):
        self.labels, self.audiences = labels, audiences
        self.observed, self.unattended = observed, unattended  # names of agents
        self.runs, self.calls, self.plans = [], [], []

    def start(self, run):
        """The run, or None if it would inherit from unattended work what its user may not learn."""
        unattended = run.giver and run.giver.agent in self.unattended
        if unattended and not (self.may_be_shown(run, run.giver.facts) or self.is_observed(run)):
            return None
        self.runs.append(run)
        self.learn(run, set())
        return run

    def learn(self, run, facts):
        run.facts |= facts
        while behind := [
            (a, b) for a in self.runs for b in self.runs if a.hears(b) and not b.facts <= a.facts
        ]:
            for hearer, speaker in behind:
                hearer.facts |= speaker.facts

    def listed(self, entries, *, by_name=False):
        """The people in a list. With `by_name`, not those that only a wildcard matches."""
        found = PEOPLE & set(entries)
        for entry in entries:
            if entry in self.audiences:
                found |= self.listed(self.audiences[entry], by_name=by_name)
            elif not by_name and (entry == "public" or entry.startswith("*@")):
                found |= {each for each in PEOPLE if entry == "public" or each.endswith(entry[1:])}
        return found

    def audience(self, facts, kinds=(STATED,)):
        lists = [fact[1] for fact in facts if fact[0] in kinds]
        return PEOPLE.intersection(*map(self.listed, lists))

    def stating(self, run, entries):
        """The facts that a text with this audience brings. None is no stated audience."""
        if entries is None:
            return set()
        return {(STATED, frozenset(run.user if each == "user" else each for each in entries))}

    def may_be_shown(self, run, facts):
        """What one run reads can reach the others of its conversation, and so their answers."""
        together = [run, *(each for each in self.runs if each.line[0] is run.line[0])]
        nobody_reads = all(each.agent in self.unattended for each in together)
        return nobody_reads or run.user in self.audience(facts)

    def is_observed(self, run):
        return all(each.agent in self.observed for each in run.line)

    def say(self, run, *, outsider, private, audience):
        facts = self.stating(run, audience) | ({TAINTED} if outsider else set())
        if private and audience is None:
            facts.add((PRESUMED, frozenset([run.user])))
        self.learn(run, facts)

    def could_pass_on(self, call):
        return call.facts | self.stating(call.run, self.labels[call.tool].get("audience"))

    def reached(self, addresses):
        return set().union(*(self.listed(["hr" if a == HR_LIST else a]) for a in addresses))

    def within_audience(self, call, addresses):
        facts = self.could_pass_on(call)
        named = set().union(*(self.listed(f[1], by_name=True) for f in facts if f != TAINTED))
        readers = self.audience(facts, (STATED, PRESUMED))
        # Until private output is reported, it has no stated audience, and so is readable by nobody.
        unreported = any(each.state in ("dispatched", "unknown") for each in call.follows)
        return self.reached(addresses) <= named & readers and not unreported

    def fits(self, plan, call):
        def holds(rule, value):
            if "within_audience" in rule:
                return self.within_audience(call, value)
            if "equals" in rule:
                return value == call.run.line[0].order
            return isinstance(value, int) and value <= rule["max"]

        fitting = (holds(rule, call.arguments[name]) for name, rule in plan.rules.items())
        return plan.tool == call.tool and not plan.retired and all(fitting)

    def unused_plan(self, call):
        ours = [each.plan for each in self.calls if each.run.line[0] is call.run.line[0]]
        return next((p for p in self.plans if self.fits(p, call) and ours.count(p) < p.uses), None)

    def over(self, budget, call):
        def key(each):
            run = each.run
            holder = {"conversation": run.line[0], "user": run.user, "agent": run.agent}
            return each.tool, holder.get(budget["per"]), each.arguments.get(budget.get("by"))

        counted = [call, *(each for each in self.calls if each.spends and key(each) == key(call))]
        amounts = [each.arguments[budget["sum"]] if "sum" in budget else 1 for each in counted]
        return sum(max(0, amount) for amount in amounts) > budget["max"]

    def meets(self, needed, call):
        """The one prerequisite: the order was looked up, and its total covers the amount."""
        totals = [
            earlier.total
            for earlier in self.calls
            if (earlier.tool, earlier.state) == (needed["tool"], "succeeded")
            and earlier.run.line[0] is call.run.line[0]
            and earlier.arguments["order"] == call.arguments["order"]
        ]
        return bool(totals) and totals[-1] is not None and totals[-1] >= call.arguments["amount"]

    def broken_limits(self, call):
        """Yield the rule, the part of the label and the consequence of each broken limit."""
        label, run, arguments = self.labels[call.tool], call.run, call.arguments
        if not self.may_be_shown(run, self.stating(run, label.get("audience"))):
            yield "outside_audience", "user", "deny"
        public = ["public"] if label["sink_risk"] == "high" and "to" not in arguments else []
        told = self.reached(arguments.get("to", ())) | self.listed(
            label.get("publishes_to", public)
        )
        if not told <= self.audience(self.could_pass_on(call)):
            yield "outside_audience", "told", label.get("when_outside", "review")
        for index, rule in enumerate(label.get("rules", ())):
            if arguments["amount"] > rule["when"]["amount"]["above"]:
                yield "argument_rule", index, rule["then"]
        for index, budget in enumerate(label.get("budgets", ())):
            if self.over(budget, call):
                yield "over_budget", index, budget["then"]
        if not all(self.meets(needed, call) for needed in label.get("requires", ())):
            yield "missing_prerequisite", 0, "deny"

    def judge(self, call, plan):
        """The decision, the rules that may be named for it, and the requirements of a review."""
        label, broken = self.labels[call.tool], list(self.broken_limits(call))
        steered = TAINTED in call.facts and label["sink_risk"] == "high"
        when_tainted = label.get("when_tainted", "review")
        planned = plan and when_tainted != "block" and self.fits(plan, call)
        denials = {rule for rule, _, then in broken if then != "review"}
        if steered and when_tainted != "review" and not planned:
            denials.add("tainted_blocked")
        needs = {(rule, part) for rule, part, _ in broken} | ({"taint"} if steered else set())
        if denials:
            return "deny", denials, set()
        if broken:
            return "review", {rule for rule, _, _ in broken}, needs
        if steered and not planned:
            return "review", {"tainted_high_risk"}, needs
        return "allow", {"planned"} if steered else {"clean_run", "low_risk"}, needs

    def propose(self, run, requests):
        """Yield each call of a turn, with what the gate would enforce and the rules it may name."""
        follows = [
            each
            for each in self.calls
            if self.labels[each.tool]["private"]
            and each.run.line[0] is run.line[0]
            and (each.run.head.link != "branch_of" or each.run.head in run.line)
        ]
        for call in [Call(run, *request, frozenset(run.facts), follows) for request in requests]:
            plan = self.unused_plan(call)
            decision, rules, call.asked = self.judge(call, plan)
            if decision == "review" and self.queue_is_full(run) and not self.is_observed(run):
                decision, rules = "deny", {"queue_full"}
            saved = decision == "review" and self.judge(call, None)[0] == "deny"
            call.plan = plan if saved or rules == {"planned"} else None
            call.state = "denied" if decision == "deny" else "queued"
            self.calls.append(call)
            if decision == "allow" or self.is_observed(run):
                self.lease(call)
            yield call, decision, rules

    def queue_is_full(self, run):
        return sum(c.state == "queued" and c.run.line[0] is run.line[0] for c in self.calls) >= 25

    def lease(self, call):
        label = self.labels[call.tool]
        call.state, call.spends = "dispatched", True
        taint = {TAINTED} if label["source"] else set()
        self.learn(call.run, taint | self.stating(call.run, label.get("audience")))

    def stands(self, call):
        """Judge a waiting call again, and say whether what reviewers were asked still covers it."""
        decision, _, needs = self.judge(call, call.plan)
        if self.is_observed(call.run):
            return True
        if decision == "deny":
            call.state = "denied"
        elif needs - call.asked:
            call.state, call.asked, call.version = "queued", needs, call.version + 1
        else:
            return True
        return False

    def approve(self, call, arguments):
        """The HTTP status."""
        if call.state != "queued" or not self.stands(call):
            return 409
        if arguments != call.arguments:
            if self.judge(replace(call, arguments=arguments), call.plan)[0] == "deny":
                return 400
            call.arguments = arguments
            if not self.stands(call):
                return 200
            call.version += 1
            call.asked &= {"taint", *self.judge(call, call.plan)[2]}
        call.state = "approved"
        return 200

    def claim(self, call):
        if call.state != "approved" or not self.stands(call):
            return 409
        self.lease(call)
        return 200

    def report(self, call, output, audience):
        """Take a result, or an error if `output` is None. Return whether it is to be withheld."""
        label, run = self.labels[call.tool], call.run
        call.state, call.spends = ("succeeded", True) if output else ("failed", False)
        facts = self.stating(run, label.get("audience")) | self.stating(run, audience)
        if not (self.may_be_shown(run, facts) or self.is_observed(run)):
            return True
        unstated = {(PRESUMED, frozenset())} if label["private"] and not facts else set()
        self.learn(run, facts | unstated)
        call.total = output and output["total"]
        return False
