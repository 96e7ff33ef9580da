"""Random histories, played through the real API and through `model.Gate`, must agree.

To cover a new feature, teach the model about it and add a rule that does it in both. The four
limits, branches, standing plans and observe mode are in `test_limits_machine.py`.
"""

import copy
from collections import Counter

from django.db import transaction
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from agents.gate.label import Label
from agents.models import Call, Run
from agents.runs.exposures import each_saw
from agents.tools import registry
from tests.agents.gate.model import LISTED, PRIVATE, TAINTED, Gate
from tests.support.cast import Cast, RunHandle, overdue

PLAIN = {"source": False, "private": False, "sink_risk": "low"}
HIGH = {**PLAIN, "sink_risk": "high"}
LABELS = {
    "send": HIGH,
    "wire": {**HIGH, "always_review": True, "approvals": 2},
    "pay": {**HIGH, "when_tainted": "block"},
    "fetch": {**PLAIN, "url_arguments": ["url"], "fetch_allowlist": ["docs.test"]},
    "search": {**PLAIN, "source": True, "search": True},
    "lookup": {**PLAIN, "private": True},
    "save": {**PLAIN, "writes": ["drafts"]},
    "load": {**PLAIN, "reads": ["drafts"]},
    "publish": {**HIGH, "reads": ["drafts"]},
}
CHANGES = [
    {"source": True},
    {"private": True},
    {"sink_risk": "high"},
    {"sink_risk": "low"},
    {"when_tainted": "block"},
    {"always_review": True},
    {"approvals": 2},
]
URLS = ["https://a.test/", "https://b.test/", LISTED]
SCHEMA = {"type": "object", "properties": {"url": {"type": "string"}}}
ACCESS = {"deny": 0, "review": 1, "allow": 2}

# One seeded generator chooses uniformly. Hypothesis's own draws favour the first item of a list,
# and then few calls get to the end of their life.
chance = st.randoms(use_true_random=True)
has_calls = precondition(lambda self: self.calls)


class GateMachine(RuleBasedStateMachine):
    reached = Counter()

    def __init__(self):
        super().__init__()
        self.world = transaction.atomic()
        self.world.__enter__()
        self.cast = Cast("acme")
        self.agent = self.cast.agent
        self.reviewers = [self.cast.key("reviewer", name) for name in ("ana", "ben")]
        self.gate = Gate(copy.deepcopy(LABELS))
        labels = {name: Label.parse(fields) for name, fields in LABELS.items()}
        registry.import_labels(actor=self.cast.operator, labels=labels)
        self.runs, self.calls = {}, {}  # the model's -> the API's

    def teardown(self):
        transaction.set_rollback(True)
        self.world.__exit__(None, None, None)

    def a_run(self, *, live=False):
        runs = [run for run in self.runs if not (run.planner or (live and run.ended))]
        return self.random.choice(runs) if runs else self.start()

    def a_call(self, *states):
        """Mostly one that the action suits, sometimes any."""
        suited = [call for call in self.calls if call.state in states]
        call = self.random.choice(
            suited if suited and self.random.random() < 0.85 else list(self.calls)
        )
        return call, self.calls[call]

    def start(self, **links):
        run = self.gate.start(**links)
        self.runs[run] = self.agent.run(**{name: self.runs[to].id for name, to in links.items()})
        run.id = self.runs[run].id
        return run

    @initialize(random=chance)
    def begin(self, random):
        self.random = random
        self.start()
        self.start()
        self.declare_a_plan()
        self.use_a_reader()

    @rule()
    def start_a_run(self):
        relations = self.random.sample(["parent", "continues"], self.random.randint(0, 2))
        self.start(**{relation: self.a_run() for relation in relations})

    @rule()
    def end_a_run(self):
        run = self.a_run()
        run.ended = True
        self.runs[run].post("end")

    @rule(private=st.booleans())
    def the_user_types_a_url(self, private):
        run, url = self.a_run(live=True), self.random.choice(URLS)
        facts = {self.runs[run].say(f"See {url}", private=private)}
        facts |= set() if run.parent and TAINTED in run.facts else {("url", url)}
        self.gate.learn(run, facts | ({PRIVATE} if private else set()))

    @rule()
    def adding_taint_never_widens_access(self):
        run = self.a_run(live=True)
        watched = self.a_run()
        before = self.probe(watched)
        source = self.runs[run].say(" ".join(URLS), author="outsider", private=False)
        self.gate.learn(run, {source, TAINTED})
        assert all(now <= then for now, then in zip(self.probe(watched), before, strict=True))

    @rule()
    def fetch_with_private_data(self):
        run = self.a_run(live=True)
        source = self.runs[run].say("Fetch this.", author="outsider")
        self.gate.learn(run, {source, TAINTED, PRIVATE})
        plans = [plan for each in self.runs if each in run.line for plan in each.plans]
        self.ask(run, [("fetch", url) for url in URLS[1:]] + plans[:2])

    def probe(self, run):
        """What the API would say to each tool, leaving no trace."""
        with transaction.atomic():
            calls = self.runs[run].batch(*((tool, {"url": URLS[0]}) for tool in LABELS))
            transaction.set_rollback(True)
        return [ACCESS[call.decision] for call in calls]

    @rule()
    def relabel(self):
        self.change_label(self.random.choice(list(LABELS)), self.random.choice(CHANGES))

    def change_label(self, tool, change):
        self.gate.labels[tool] |= change
        self.cast.label(tool, **change)

    @rule()
    def propose(self):
        run = self.a_run(live=self.random.random() < 0.9)
        tools = self.random.choices(list(LABELS), k=self.random.randint(1, 4))
        self.ask(run, [(tool, self.random.choice(URLS)) for tool in tools])

    @rule()
    def declare_a_plan(self):
        run, url = self.a_run(), self.random.choice(URLS)
        tool = self.random.choice(["send", "send", "fetch", "publish", "pay", "wire"])
        if not any((tool, url) in each.plans for each in self.runs):
            answer = self.runs[run].post("plans", tool=tool, arguments={"url": {"equals": url}})
            assert answer.decision == self.gate.declare(run, tool, url)

    @rule()
    def try_a_plan_twice(self):
        if plans := [plan for run in self.runs for plan in run.plans]:
            self.ask(self.a_run(live=True), [self.random.choice(plans)] * 2)

    @rule()
    def use_a_reader(self):
        planner, url = self.a_run(live=True), self.random.choice(URLS)
        id = self.runs[planner].post("readers", schema=SCHEMA).id
        reader = self.gate.start_reader(planner)
        self.runs[reader] = RunHandle(self.agent, id)
        self.ask(reader, [(tool, url) for tool in self.random.sample(list(LABELS), 2)])
        handle = self.runs[reader].post("answer", value={"url": url}).value.url
        self.gate.answer(reader, id, source := handle.replace("hdl_", "src_"), url)
        self.ask(planner, [(self.random.choice(["send", "pay", "wire"]), source)])

    @precondition(lambda self: self.gate.handles)
    @rule()
    def use_a_handle(self):
        run, source = self.a_run(live=True), self.random.choice(list(self.gate.handles))
        if self.random.random() < 0.8:
            self.ask(run, [(self.random.choice(list(LABELS)), source)])
            return
        (text, private), held = self.gate.handles[source], source in run.facts
        answer = self.runs[run].post("resolve", value=source.replace("src_", "hdl_"))
        assert answer.value == (text if held else None)
        self.gate.learn(run, {TAINTED, *([PRIVATE] if private else [])} if held else set())

    def ask(self, run, wanted):
        """A URL may be the source behind a handle, and is then sent as that handle."""
        sent = [(tool, {"url": url.replace("src_", "hdl_")}) for tool, url in wanted]
        answers = self.runs[run].batch(*sent)
        for answer, (_, arguments) in zip(answers, sent, strict=True):
            assert answer.arguments == arguments or self.runs[run].get().tainted
            self.reached.update(["sealed"] if answer.sealed else [])
        self.calls.update(zip(self.gate.propose(run, wanted), answers, strict=True))
        self.reached.update(answer.rule for answer in answers)

    @has_calls
    @rule()
    def approve_or_edit(self):
        call, real = self.a_call("queued")
        for voter in self.random.choices(self.reviewers, k=3):
            version = self.random.choice([call.version] * 5 + [call.version - 1])
            url = self.random.choice([call.url] * 5 + URLS)
            status = self.gate.approve(call, voter, version, url)
            voter.approve(real, version=version, arguments={"url": url}, expect=status)

    @has_calls
    @rule()
    def claim(self):
        if not any(call.state == "approved" for call in self.calls):
            self.approve_or_edit()
        call, real = self.a_call("approved")
        if (was_approved := call.state == "approved") and self.random.random() < 0.5:
            lacking = "denied at claim" in self.reached and self.random.random() < 0.7
            self.change_label(call.tool, {"approvals": 3} if lacking else {"when_tainted": "block"})
        status = self.gate.claim(call)
        answer = self.agent.claim(real, expect=status)
        assert status != 200 or answer.arguments == {"url": call.url}
        self.reached.update([f"{call.state} at claim"] if was_approved else [])

    @has_calls
    @rule(outcome=st.sampled_from(["succeeded", "failed"]))
    def report(self, outcome):
        (call, real), hit = self.a_call("dispatched", "unknown"), self.random.choice(URLS)
        status = self.gate.move(call, dispatched=outcome, unknown=outcome)
        text = {"output" if outcome == "succeeded" else "error": f"See {URLS[0]}"}
        answer = self.agent.report(real, results=[{"uri": hit}], expect=status, **text)
        if status == 200:
            found = call.tool == "search" and outcome == "succeeded" and hit != call.url
            self.gate.execute(call, {*answer.sources, *([("url", hit)] if found else [])})
        else:
            self.gate.refuse_result(call)

    @has_calls
    @rule()
    def stop(self):
        how = self.random.choice(["reject", "cancel", "lapse"])
        call, real = self.a_call("queued", "approved", *(["dispatched"] if how == "lapse" else []))
        if how == "reject":
            status = self.gate.move(call, queued="rejected")
            self.reviewers[0].reject(real, version=call.version, expect=status)
        elif how == "cancel":
            status = self.gate.move(call, queued="cancelled", approved="cancelled")
            self.agent.act("cancel", real, expect=status)
        else:
            self.gate.move(call, queued="expired", approved="expired", dispatched="unknown")
            overdue(real)
            self.agent.poll(real)

    @has_calls
    @rule()
    def rerequest(self):
        call, real = self.a_call("expired", "cancelled", "failed")
        again = self.gate.rerequest(call)
        answer = self.agent.act("rerequest", real, expect=200 if again else 409)
        if again:
            self.calls[again] = answer

    @invariant()
    def contexts_agree(self):
        real = {
            id: {fact for fact, held in ((TAINTED, tainted), (PRIVATE, private)) if held}
            for id, tainted, private in Run.objects.values_list("id", "tainted", "private")
        }
        for id, ref in each_saw(Run.objects.all(), most=100_000):
            real[id] |= {ref} if not ref.startswith("call_") else set()
        assert real == {
            handle.id: {fact for fact in run.facts if isinstance(fact, str)}
            for run, handle in self.runs.items()
        }

    @invariant()
    def calls_agree(self):
        expected = {(real.id, call.state, call.version) for call, real in self.calls.items()}
        assert set(Call.objects.values_list("id", "state", "version")) == expected
        self.reached.update({call.state for call in self.calls})


def test_the_gate_agrees_with_its_model(db):
    # Without shrinking, which takes minutes and cannot simplify a seed.
    budget = settings(max_examples=14, stateful_step_count=50, phases=[Phase.generate])
    run_state_machine_as_test(GateMachine, settings=budget)
    # Agreement means little if the histories never got anywhere.
    wanted = {*Call.State.values, "tainted_high_risk", "tainted_blocked"}
    wanted |= {"known_url", "unknown_url", "dispatched at claim", "denied at claim"}
    wanted |= {"queued at claim"}
    wanted |= {"planned", "sealed", "unknown_handle", "reader_tool"}
    assert sorted(wanted - {"held"} - set(GateMachine.reached)) == []
