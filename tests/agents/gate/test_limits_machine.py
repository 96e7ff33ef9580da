"""Random histories under the four limits must agree in the real API and in `limits_model.Gate`.

They have branches, standing plans, observed and unattended agents, and an admin who changes the
policy while calls wait. `test_machine.py` does the same for taint, stores, readers and votes.
Set EXAMPLES to play more histories.
"""

import copy
import json
import os
import random
from collections import Counter

from django.db import transaction

from agents import audiences
from agents.gate.audience import Named
from agents.gate.label import Label
from agents.models import Call, Run, Tenant
from agents.plans import standing
from agents.tools import registry
from tests.agents.gate import limits_model as model
from tests.agents.gate.limits_model import EVE, FAY, HANA, HR_LIST, KIM, OMAR, PEOPLE, TAINTED
from tests.support.cast import Cast, overdue, set_mode

LOW = {"source": False, "private": False, "sink_risk": "low"}
HIGH = {**LOW, "sink_risk": "high"}
COVERS_AMOUNT = {"total": {"min": "{{arguments.amount}}"}}
LABELS = {
    "inbox": {**LOW, "source": True},
    "hr_file": {**LOW, "private": True, "audience": ["hr"]},
    "own_notes": {**LOW, "private": True, "audience": ["user", OMAR]},
    "look_up": {**LOW, "private": True},
    "forum": {**LOW, "publishes_to": ["staff"], "when_outside": "block"},
    "deploy": {**HIGH, "budgets": [{"max": 1, "per": "agent", "then": "deny"}]},
    "send": {
        **HIGH,
        "recipient_arguments": ["to"],
        "budgets": [{"max": 3, "per": "conversation", "then": "review"}],
    },
    "refund": {
        **HIGH,
        "publishes_to": [],
        "when_tainted": "plan_or_block",
        "rules": [
            {"when": {"amount": {"above": 20}}, "then": "review"},
            {"when": {"amount": {"above": 40}}, "then": "deny"},
        ],
        "budgets": [
            {"sum": "amount", "max": 50, "per": "user", "then": "review"},
            {"max": 3, "per": "tenant", "by": "order", "then": "review"},
        ],
        "requires": [{"tool": "look_up", "same": ["order"], "result": COVERS_AMOUNT}],
    },
}
PLANS = {
    "send": {"to": {"within_audience": True}},
    "refund": {"order": {"equals": "{{order}}"}, "amount": {"max": 30}},
}
AUDIENCES = {"staff": ["*@acme.test"], "hr": [HANA, OMAR]}
HR_MEMBERS = [[HANA, OMAR], [HANA], [HANA, FAY], [OMAR, FAY]]
OWN_AUDIENCES = [None, None, ["user"], ["user", KIM], [KIM], ["hr"], ["staff"], ["public"]]
HISTORIES = int(os.environ.get("EXAMPLES", "7"))
ORDERS, AMOUNTS = ["a1", "b2"], [-30, 10, 20, 30, 30, 40, 50]


STEPS = []


def step(method):
    """Add a method to those that a history picks from. Each acts on the API and the model."""
    STEPS.append(method)
    return method


class History:
    """Its choices are uniform. Hypothesis's favour a few steps, and leave rare rules unreached."""

    def __init__(self, seed):
        self.random, self.reached = random.Random(seed), Counter()
        self.cast = cast = Cast("acme")
        self.agents = {name: cast.key("agent", name) for name in ("desk", "nightly", "watched")}
        set_mode(cast.admin, self.agents["nightly"], False, unattended=True)
        set_mode(cast.admin, self.agents["watched"], True)
        self.gate = model.Gate(copy.deepcopy(LABELS), {}, {"watched"}, {"nightly"})
        for name, members in AUDIENCES.items():
            self.set_members(name, members)
        labels = {name: Label.parse(fields) for name, fields in LABELS.items()}
        registry.import_labels(actor=cast.operator, labels=labels)
        self.runs, self.calls, self.plans = {}, {}, {}  # the model's -> the real one
        for tool in PLANS:
            self.make_plan(tool)

    def play(self, steps):
        for each in self.random.choices(STEPS, k=steps):
            each(self)
            self.contexts_agree()
            self.calls_agree()

    def set_members(self, name, members):
        self.gate.audiences[name] = members
        named = Named(tuple(members), HR_LIST if name == "hr" else "")
        audiences.save(actor=self.cast.operator, audiences={name: named})

    def make_plan(self, tool):
        self.gate.plans.append(plan := model.Plan(tool, PLANS[tool], uses=2))
        self.plans[plan] = standing.create(
            actor=self.cast.operator, name=tool, tool=tool, arguments=plan.rules, uses=plan.uses
        )

    def a_run(self):
        """One of the latest, so that conversations get somewhere."""
        live = [run for run in self.runs if not run.ended]
        return self.random.choice(live[-4:]) if live else self.start()

    def a_call(self, *states):
        suited = [call for call in self.calls if call.state in states]
        return self.random.choice(suited) if suited else None

    def arguments_for(self, tool, run):
        pick = self.random.choice
        if tool == "send":
            likely = [run.user, run.user, HANA, OMAR, FAY, KIM, EVE, HR_LIST]
            return {"to": sorted({pick(likely) for _ in range(pick([1, 1, 2]))})}
        order = {"order": pick([*ORDERS, *[run.line[0].order] * 4])}
        return {"look_up": order, "refund": {**order, "amount": pick(AMOUNTS)}}.get(tool, {})

    def start(self, link="", giver=None):
        pick = self.random.choice
        agent = pick(["desk", "desk", "nightly", "watched", *([giver.agent] * 6 if giver else [])])
        user, order = giver.user if giver else pick([HANA, HANA, FAY]), pick(ORDERS)
        fields = {link: self.runs[giver].id} if giver else {"plan_values": {"order": order}}
        fields |= {"user": user.split("@")[0], "addresses": [user]}
        if run := self.gate.start(model.Run(agent, user, link, giver, order)):
            self.runs[run] = self.agents[agent].run(**fields)
        else:
            assert self.agents[agent].post("/runs", 409, **fields).code == "outside_audience"
        return run

    def ask(self, run, *tools, **given):
        requests = [(tool, self.arguments_for(tool, run) | given) for tool in tools]
        answers, observed = self.runs[run].batch(*requests), self.gate.is_observed(run)
        expected = list(self.gate.propose(run, requests))
        for answer, (call, decision, rules) in zip(answers, expected, strict=True):
            self.calls[call], got = answer, (answer.decision, answer.rule)
            if observed:
                assert answer.decision == "allow"
                row = Call.objects.get(id=answer.id)
                got = (row.observed_decision, row.observed_rule)
            assert got in {(decision, each) for each in rules}
            self.reached.update([f"{'observed ' * observed}{got[0]} {got[1]}"])
            if call.plan:
                self.reached.update([f"{decision} with a plan for {call.tool}"])
        return [call for call, _, _ in expected]

    def finish(self, call, audience=None, *, fails=False):
        if call.state not in ("dispatched", "unknown"):
            return
        output = None if fails else {"total": self.random.choice([25, 100, 100])}
        fields = {"error": "No."} if fails else {"output": json.dumps(output)}
        fields |= {} if audience is None else {"audience": audience}
        withheld = self.gate.report(call, output, audience)
        assert self.runs[call.run].api.report(self.calls[call], **fields).withhold == withheld
        self.reached.update(["withheld"] if withheld else [])

    def say(self, run, *, outsider, private=False, audience=None):
        self.gate.say(run, outsider=outsider, private=private, audience=audience)
        stated = {} if audience is None else {"audience": audience}
        self.runs[run].say("Hi", "outsider" if outsider else "user", private=private, **stated)

    @step
    def start_a_run(self):
        link = self.random.choice(["", "", "parent", "continues", "branch_of"])
        self.start(link, self.a_run() if link else None)

    @step
    def end_a_run(self):
        run = self.a_run()
        run.ended = True
        self.runs[run].post("end")

    @step
    def a_message_arrives(self):
        outsider, private = self.random.random() < 0.6, self.random.random() < 0.7
        audience = self.random.choice(OWN_AUDIENCES)
        self.say(self.a_run(), outsider=outsider, private=private, audience=audience)

    @step
    def take_a_turn(self):
        tools = self.random.choices([*LABELS, "send", "send"], k=self.random.randint(1, 3))
        for call in self.ask(self.a_run(), *tools):
            if self.random.random() < 0.5:
                self.finish(call, self.random.choice(OWN_AUDIENCES))

    @step
    def work_a_ticket(self):
        run = self.start()
        if self.random.random() < 0.7:
            self.say(run, outsider=True)
        self.finish(*self.ask(run, "look_up"), self.random.choice([*OWN_AUDIENCES, ["user", KIM]]))
        for call in self.ask(run, "refund", "refund", "refund", "send"):
            if (call.tool, call.state) == ("refund", "queued"):
                self.approve(call, {**call.arguments, "amount": self.random.choice([10, 50])})

    @step
    def read_in_a_branch(self):
        parent = self.a_run()
        if not (branch := self.start("branch_of", parent)):
            return
        for call in self.ask(branch, "look_up", self.random.choice(["hr_file", "inbox"])):
            self.finish(call)
        self.ask(branch, "send", "refund")
        self.ask(parent, "send", "refund")
        self.reached.update(["branch kept apart"] if branch.facts - parent.facts else [])

    @step
    def change_the_policy(self):
        self.change(self.random.choice(["send", "refund"]))

    def change(self, tool):
        pick, label = self.random.choice, self.gate.labels[tool]
        match pick(["members", "members", "plan", "budget", "consequence"]):
            case "members":
                self.set_members("hr", pick(HR_MEMBERS))
            case "plan":
                plan = next(p for p in self.plans if p.tool == tool and not p.retired)
                plan.retired = True
                standing.retire(actor=self.cast.operator, plan=self.plans[plan])
                self.make_plan(tool)
            case "budget":
                most = pick([1, 4]) if tool == "send" else pick([20, 80])
                label["budgets"][0] |= {"max": most, "then": pick(["review", "review", "deny"])}
                self.cast.label(tool, **label)
            case "consequence":
                label["when_outside"] = pick(["review", "block"])
                label["when_tainted"] = pick(["review", "plan_or_block"])
                self.cast.label(tool, **label)

    def approve(self, call, arguments):
        version, edited = call.version, arguments != call.arguments
        status = self.gate.approve(call, arguments)
        real = self.calls[call]
        self.cast.reviewer.approve(real, version=version, arguments=arguments, expect=status)
        self.reached.update([f"edit {status} {call.state}"] if edited else [])

    @step
    def review(self):
        if call := self.a_call("queued"):
            edited = self.arguments_for(call.tool, call.run)
            self.approve(call, self.random.choice([call.arguments, edited]))

    @step
    def redirect_a_reply(self):
        run = self.a_run()
        self.say(run, outsider=True, audience=["staff"])
        for call in self.ask(run, "send", "send"):
            if call.state == "queued":
                self.approve(call, {"to": [EVE]})

    @step
    def a_recipient_leaves_the_audience_after_the_approval(self):
        self.set_members("hr", [HANA, FAY, OMAR])
        self.say(run := self.start(), outsider=True, private=True)
        self.finish(*self.ask(run, "hr_file"))
        (call,) = self.ask(run, "send", to=[OMAR])
        self.approve(call, call.arguments)
        self.set_members("hr", self.random.choice(HR_MEMBERS[1:3]))
        if call.state == "approved":
            self.claim(call)

    def claim(self, call):
        self.runs[call.run].api.claim(self.calls[call], expect=self.gate.claim(call))
        self.reached.update([f"{call.state} at claim"])

    @step
    def review_and_claim(self):
        for _ in range(3):
            self.review()
        while call := self.a_call("approved"):
            if call.tool in PLANS and self.random.random() < 0.5:
                self.change(call.tool)
            self.claim(call)

    @step
    def report(self):
        if call := self.a_call("dispatched", "unknown"):
            self.end(call)

    @step
    def try_again(self):
        run = self.a_run()
        for _ in range(2):
            (call,) = self.ask(run, "deploy")
            if call.state == "queued":
                self.approve(call, call.arguments)
            if call.state == "approved":
                self.claim(call)
            if call.state == "dispatched":
                self.end(call)

    def end(self, call):
        """Let a running call succeed or fail, in time or after its deadline, or only lapse."""
        if call.state == "dispatched" and self.random.random() < 0.5:
            call.state = "unknown"
            overdue(self.calls[call])
            self.runs[call.run].api.poll(self.calls[call])
        late = call.state == "unknown"
        if not late or self.random.random() < 0.7:
            self.finish(call, self.random.choice(OWN_AUDIENCES), fails=self.random.random() < 0.6)
            self.reached.update([f"{'late ' * late}{call.state}"])

    def contexts_agree(self):
        directory = audiences.directory_of(Tenant.objects.get(id=self.cast.tenant.id))
        real = {
            id: (tainted, {each for each in PEOPLE if directory.may_learn(audience, each)})
            for id, tainted, audience in Run.objects.values_list("id", "tainted", "audience")
        }
        assert real == {
            handle.id: (TAINTED in run.facts, self.gate.audience(run.facts))
            for run, handle in self.runs.items()
        }

    def calls_agree(self):
        expected = {(real.id, call.state, call.version) for call, real in self.calls.items()}
        assert set(Call.objects.values_list("id", "state", "version")) == expected


def test_the_limits_agree_with_their_model(db):
    reached = Counter()
    for seed in range(HISTORIES):
        with transaction.atomic():
            (history := History(seed)).play(steps=35)
            transaction.set_rollback(True)
        reached += history.reached
    # Agreement means little if the histories never got anywhere.
    limits = ("outside_audience", "argument_rule", "over_budget")
    wanted = {f"{decision} {rule}" for decision in ("review", "deny") for rule in limits}
    wanted |= {"deny missing_prerequisite", "deny tainted_blocked", "branch kept apart", "withheld"}
    wanted |= {"allow with a plan for send", "allow with a plan for refund"}
    wanted |= {"review with a plan for refund", "observed deny missing_prerequisite"}
    wanted |= {"edit 200 approved", "edit 200 queued", "edit 400 queued"}
    wanted |= {"dispatched at claim", "denied at claim", "queued at claim"}
    wanted |= {"failed", "late succeeded", "late failed"}
    assert sorted(wanted - set(reached)) == []
