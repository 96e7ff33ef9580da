"""Replay under the four limits."""

import json
import random
from collections import Counter
from datetime import timedelta

import pytest
from django.db.models import F

from agents import limits
from agents.gate.audience import Named
from agents.insights.replay import history
from agents.insights.replay.dry_run import try_policy
from agents.insights.replay.simulation import play
from agents.models import Call
from agents.policy import stored
from agents.policy.file import read_policy
from agents.policy.importing import import_policy
from agents.policy.value import AgentSettings, Policy
from tests.agents.insights.history import changes, replayed
from tests.agents.insights.office import POLICY
from tests.support.cast import RunHandle

HANA, FAY, KIM = "hana@acme.test", "fay@acme.test", "kim@buyer.test"
AUDIENCES = [None] * 3 + [["user"], ["user", KIM], [KIM], ["hr"], ["staff"]]
TOOLS = ["inbox", "hr_file", "save", "load", "forum", *["look_up", "send", "refund"] * 3]
SCHEMA = {"type": "object", "properties": {"found": {"type": "boolean"}}}
LINKS = ["parent", "continues", "branch_of"]
STEPS = [*["turn"] * 9, *LINKS, "new", "new", "message", "message", "end", "result"]
STEPS += ["content", "recall", "recall", "reader", *["refunds"] * 3]


@pytest.fixture
def office(acme):
    import_policy(actor=acme.operator, file=read_policy(POLICY.encode()))
    acme.agent = acme.key("agent", "desk")
    return acme


def post(party, path, **body):
    """Make a request that the story's state may not allow. Return its answer if it does."""
    response = party.http.post(f"/api/v1{path}", body, "application/json")
    assert response.status_code in (200, 201, 409), response.content
    return response.json() if response.status_code != 409 else None


class Story:
    """A random history. `verdicts` holds what the gate decided, or would have but for observing."""

    def __init__(self, cast, seed):
        self.cast, self.dice = cast, random.Random(seed)
        self.agents = [cast.agent] * 4 + [cast.key("agent", x) for x in ("nightly", "watched")]
        self.users, self.running, self.verdicts = {}, [], {}
        for step in self.dice.choices(STEPS, k=60):
            self.take(step if self.users else "new")

    def take(self, step):
        pick = self.dice.choice
        run = pick(list(self.users)[-3:] or [None])
        match step:
            case "new":
                task = pick(["", "Help"])
                self.start(
                    pick(self.agents), pick([HANA, FAY]), task=task, plan_values={"order": 1}
                )
            case "parent" | "continues" | "branch_of":
                self.start(pick([run.api, *self.agents]), self.users[run], **{step: run.id})
            case "end":
                run.post("end")
                del self.users[run]
            case "message":
                run.say("Hi", pick(["user", "outsider"]), private=pick([True, False]), **self.own())
            case "content":
                run.post("content", kind="retrieval", items=[{"text": "Hi"}], **self.own())
            case "recall":
                run.post("recall", query="total")
            case "reader":
                reader = RunHandle(run.api, run.post("readers", schema=SCHEMA).id)
                self.users[reader] = self.users[run]
                self.turn(reader, [pick(["look_up", "hr_file", "send"])])
                del self.users[reader]
                reader.post("answer", value={"found": True})
            case "result" if self.running:
                self.finish(*self.running.pop(0))
            case "refunds":
                self.turn(run, ["look_up"])
                self.turn(run, ["refund"] * 3)
            case "turn":
                self.turn(run, self.dice.choices(TOOLS, k=pick([1, 1, 3])))

    def start(self, agent, user, **fields):
        if run := post(agent, "/runs", user=user.split("@")[0], addresses=[user], **fields):
            self.users[RunHandle(agent, run["id"])] = user

    def own(self):
        return {"audience": entries} if (entries := self.dice.choice(AUDIENCES)) else {}

    def arguments(self, tool, run):
        pick = self.dice.choice
        order = {"order": pick([1, 1, 1, 2])}
        to = {"to": pick([self.users[run], FAY, KIM, "people@acme.test"])}
        refund = {**order, "amount": pick([10, 20, 30])}
        return {"look_up": order, "send": to, "refund": refund}.get(tool, {})

    def turn(self, run, tools):
        calls = run.batch(*((tool, self.arguments(tool, run)) for tool in tools))
        for call in calls:
            row = Call.objects.get(id=call.id)
            self.verdicts[call.id] = (
                row.observed_decision or call.decision,
                row.observed_rule or call.rule,
            )
        for call in calls:
            if call.decision == "review" and self.dice.random() < 0.5:
                call = self.approved_and_claimed(run, call)
            if call.state == "dispatched":
                self.running.append((run, call))
                if self.dice.random() < 0.8:
                    self.finish(*self.running.pop())

    def approved_and_claimed(self, run, call):
        """Either may be refused, since other calls of the turn have spent meanwhile."""
        post(
            self.cast.reviewer, f"/calls/{call.id}/review", verdict="approve", version=call.version
        )
        post(run.api, f"/calls/{call.id}/claim")
        return run.api.poll(call)

    def finish(self, run, call):
        output = {"output": json.dumps({"total": self.dice.choice([15, 100, 100])})}
        result = self.dice.choice([{"error": "No."}, *[output] * 4])
        source = run.api.report(call, **result, **self.own()).source
        if call.tool in ("look_up", "hr_file") and result is output and self.dice.random() < 0.3:
            post(
                run.api,
                f"/runs/{run.id}/memories",
                kind="observation",
                source=source,
                passage="total",
            )


def test_the_unchanged_policy_gives_every_call_its_recorded_decision(office, rival):
    import_policy(actor=rival.operator, file=read_policy(POLICY.encode()))
    reached = Counter()
    for seed in range(4):
        cast = [office, rival][seed % 2]
        cast.agent = cast.key("agent", "desk")
        story, policy = Story(cast, seed), stored.current(cast.tenant.id)
        verdicts = play(history.load(cast.tenant.id, policy.tools.items()), policy)
        again = {id: (verdicts[id].decision, verdicts[id].rule) for id in story.verdicts}
        assert again == story.verdicts
        reached.update(rule for _, rule in again.values())
    wanted = {"outside_audience", "argument_rule", "over_budget", "missing_prerequisite"}
    assert {*wanted, "planned", "tainted_blocked"} <= set(reached)


def tried(cast, **parts):
    return changes(try_policy(actor=cast.operator, policy=Policy(**parts)))


def refunds(run, *amounts, total=100):
    run.use("look_up", {"order": 1}, output=json.dumps({"total": total}))
    return [run.call("refund", {"order": 1, "amount": amount}) for amount in amounts]


def test_a_change_of_members_or_of_a_labels_audience_shows_in_later_calls(office):
    run = office.agent.run(HANA)
    run.use("hr_file")
    to_fay, to_omar = (run.call("send", {"to": to}) for to in (FAY, "omar@acme.test"))
    members = {"hr": Named((HANA, FAY))}
    assert tried(office, audiences=members) == {to_fay.id: "allow", to_omar.id: "review"}
    assert changes(replayed(office, "hr_file", audience=["staff"])) == {to_fay.id: "allow"}


def test_a_branchs_audience_stays_out_of_its_parent(office):
    run = office.agent.run(HANA)
    branch = office.agent.run(HANA, branch_of=run.id)
    branch.use("look_up")
    call, _ = (each.call("send", {"to": FAY}) for each in (branch, run))
    assert changes(replayed(office, "look_up", audience=["hr"])) == {call.id: "review"}


def test_an_agents_settings_are_replayed(office):
    run = office.agent.run(FAY)
    run.say("Send it")
    read, sent = run.call("hr_file"), run.call("send", {"to": KIM})
    assert tried(office, agents={"desk": AgentSettings(unattended=True)}) == {read.id: "allow"}
    assert tried(office, agents={"desk": AgentSettings(writers="outsiders")}) == {sent.id: "review"}


def test_a_budget_is_spent_in_order_by_the_calls_that_it_would_allow(office):
    calls = refunds(office.agent.run(), 15, 20, 5, 20, 20)
    assert [call.decision for call in calls] == ["allow"] * 3 + ["review"] * 2

    def under(most):
        return changes(replayed(office, "refund", budgets=[{"sum": "amount", "max": most}]))

    assert under(20) == {calls[index].id: "deny" for index in (1, 3, 4)}
    assert under(60) == {calls[3].id: "allow", calls[4].id: "deny"}


def test_a_budgets_window_slides(office):
    first, _, third = (office.agent.run().call("forum") for _ in range(3))
    earlier = {name: F(name) - timedelta(hours=2) for name in ("created_at", "dispatched_at")}
    Call.objects.filter(id=first.id).update(**earlier)
    budgets = [{"max": 1, "per": "tenant", "window": "1h"}]
    assert changes(replayed(office, "forum", budgets=budgets)) == {third.id: "deny"}


def test_a_prerequisite_is_checked_against_stored_outputs_that_fit_a_replay(office, monkeypatch):
    small, large = (refunds(office.agent.run(), 10, total=total)[0] for total in (20, 10**6))
    needed = [{"tool": "look_up", "result": {"total": {"max": 1000}}}]
    assert changes(replayed(office, "refund", requires=needed)) == {large.id: "deny"}
    office.agent.run().use("look_up", output="x" * 1000)
    monkeypatch.setattr(limits, "REPLAY_CHARS", 1000)
    report = replayed(office, "refund", requires=needed)
    assert report.cut
    assert not {small.id, large.id} & set(changes(report))


def test_a_call_that_only_a_plan_lets_through_is_blocked_without_it(office):
    run = office.agent.run(plan_values={"order": 1})
    run.say("Refund me", author="outsider")
    (call,) = refunds(run, 10)
    assert tried(office, plans={}) == {call.id: "deny"}


def test_a_recalled_record_and_a_restored_snapshot_narrow_as_they_did(office):
    writer, recaller, restorer = (office.agent.run(HANA) for _ in range(3))
    source = writer.use("hr_file", output="Omar earns 90.")
    kept = writer.post("memories", kind="observation", source=source, passage="Omar earns 90.")
    recaller.post("recall", ids=[kept.record.id])
    restorer.post("restore", snapshot=writer.post("snapshots", state={}).snapshot.id)
    calls = [run.call("send", {"to": FAY}) for run in (recaller, restorer)]
    members = {"hr": Named((HANA, FAY))}
    assert tried(office, audiences=members) == {call.id: "allow" for call in calls}
