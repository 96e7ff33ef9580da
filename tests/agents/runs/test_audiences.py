from importlib import import_module

import pytest
from django.apps import apps
from django.utils import timezone

from agents import audiences, limits
from agents.calls import restore_hold
from agents.gate.audience import EVERYONE, UNSTATED, Named
from agents.models import Call, NamedAudience, Run, Source
from tests.support.audiences import (
    CUSTOMER,
    FAY,
    HANA,
    OMAR,
    SALARY,
    furnish,
    may_reply,
    may_tell,
    plan_reply,
    unattended,
)
from tests.support.cast import MAIL, RunHandle, overdue, set_mode

TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}


@pytest.fixture(autouse=True)
def office(acme):
    return furnish(acme)


@pytest.fixture
def hana(acme):
    return acme.agent.run("hana", addresses=["Hana@acme.test"])


def reader_of(run):
    return RunHandle(run.api, run.post("readers", schema=TEXT).id)


def test_a_user_is_in_an_audience_by_the_addresses_that_the_harness_gave(acme, hana):
    assert hana.call("read_hr_file").decision == "allow"
    assert acme.agent.run("hana").call("read_hr_file").rule == "outside_audience"
    assert (may_tell(hana, "people@acme.test"), may_tell(hana, FAY)) == (True, False)
    acme.agent.post("/runs", user="hana", addresses=["*@acme.test"], expect=400)


@pytest.mark.parametrize("link", ["parent", "continues", "branch_of"])
def test_addresses_and_the_audience_pass_to_a_linked_run(acme, hana, link):
    hana.use("read_hr_file")
    linked = acme.agent.run("hana", **{link: hana.id})
    assert linked.call("read_hr_file").decision == "allow"
    assert not may_tell(linked, FAY)


def test_a_reader_has_its_planners_addresses_and_narrows_its_audience(hana):
    reader = reader_of(hana)
    reader.use("read_hr_file")
    reader.post("answer", value={"text": SALARY})
    assert not may_tell(hana, FAY)


def test_a_result_narrows_by_its_own_audience_and_by_each_of_its_items(hana):
    hits = [{"text": "A", "audience": ["user", OMAR, FAY]}, {"text": "B", "audience": ["staff"]}]
    hana.use("crm_lookup", output="A B", audience=["hr", CUSTOMER], results=hits)
    assert [may_tell(hana, each) for each in (OMAR, FAY, CUSTOMER)] == [True, False, False]


def test_a_result_that_the_user_may_not_learn_is_withheld_and_leaves_no_trace(acme, hana):
    call, hits = hana.call("crm_lookup"), [{"text": SALARY, "audience": [OMAR]}]
    report = {"output": "One hit.", "results": hits, "receipt": {"row": SALARY}, "key": "once"}
    first, again = acme.agent.report(call, **report), acme.agent.report(call, **report)
    assert (first.withhold, again.withhold) == (True, True)
    assert "Idempotent-Replayed" in again.headers
    polled = acme.agent.poll(call)
    assert (polled.state, polled.withhold, polled.result) == ("succeeded", True, None)
    assert "50,000" not in str(polled)
    assert acme.reviewer.poll(call).result.text == "One hit."
    assert may_tell(hana, CUSTOMER)
    for evidence in (
        {"kind": "observation", "source": first.sources[1], "passage": SALARY},
        {"kind": "outcome", "call": call.id},
    ):
        assert hana.post("memories", **evidence).decision == "refused"


def test_a_withheld_result_still_limits_the_store_that_its_tool_wrote(acme, hana):
    hana.use("draft_email", output=SALARY, audience=[OMAR])
    assert hana.call("read_drafts").rule == "outside_audience"
    assert acme.agent.run(OMAR).call("read_drafts").decision == "allow"


def test_an_unknown_name_in_a_report_means_nobody(acme, hana):
    assert acme.agent.report(hana.call("crm_lookup"), output="x", audience=["hrr"]).withhold


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("messages", {"author": "user", "text": SALARY, "audience": [OMAR]}),
        ("content", {"kind": "retrieval", "items": [{"text": SALARY}], "audience": [OMAR]}),
        ("content", {"kind": "retrieval", "items": [{"text": SALARY, "audience": [OMAR]}]}),
    ],
)
def test_a_message_or_content_narrows_even_if_it_is_to_be_withheld(hana, route, body):
    assert hana.post(route, **body).withhold
    assert (may_tell(hana, OMAR), may_tell(hana, FAY)) == (True, False)


@pytest.mark.parametrize(
    "fault",
    [{"audience": "hr"}, {"audience": ["H R"]}, {"results": [{"audience": 7}]}, {"audiences": 7}],
)
def test_a_report_with_a_malformed_audience_leaves_an_audience_of_nobody(acme, hana, fault):
    acme.agent.report(hana.call("crm_lookup"), output=SALARY, expect=400, **fault)
    assert not may_tell(hana, HANA)


def test_a_report_that_is_refused_for_another_fault_narrows_as_it_said(hana):
    hana.post("messages", author="nobody", text=SALARY, audience=["hr"], expect=400)
    assert (may_tell(hana, OMAR), may_tell(hana, FAY)) == (True, False)


def test_a_long_list_is_kept_once_and_not_in_runs_and_calls(acme, hana):
    readers = [HANA, *(f"{n}@shop.test" for n in range(10_000))]
    for _ in range(2):
        hana.use("crm_lookup", output="x", audience=readers)
    assert (may_tell(hana, "9999@shop.test"), may_tell(hana, FAY)) == (True, False)
    assert NamedAudience.objects.count() == 3
    assert set(audiences.named_in(acme.tenant.id)) == {"hr", "staff"}
    for model in (Run, Call, Source):
        assert len(str(list(model.objects.values()))) < 10_000


def test_a_user_who_was_on_each_of_many_long_lists_can_go_on(acme, hana):
    for n in range(20):
        hana.use("crm_lookup", output="x", audience=[HANA, *(f"{n}.{m}@a.test" for m in range(40))])
    assert may_tell(acme.agent.run("hana", continues=hana.id), HANA)


def test_a_change_of_members_applies_to_what_was_read_before(acme, hana):
    hana.use("read_hr_file")
    audiences.save(actor=acme.operator, audiences={"hr": Named((HANA, FAY))})
    assert (may_tell(hana, OMAR), may_tell(hana, FAY)) == (False, True)


def test_an_unattended_agent_may_read_it_but_hands_it_to_no_attended_one(acme):
    nightly = unattended(acme)
    run = nightly.run(FAY)
    assert not nightly.report(run.call("read_hr_file"), output=SALARY).withhold
    assert not may_tell(nightly.run(FAY, continues=run.id), FAY)
    for link in ("parent", "continues", "branch_of"):
        refusal = acme.agent.post("/runs", user=FAY, expect=409, **{link: run.id})
        assert refusal.code == "outside_audience"


def test_unattended_work_stays_from_its_user_after_a_relative_becomes_attended(acme):
    nightly = unattended(acme)
    parent = nightly.run(FAY)
    branch = nightly.run(FAY, branch_of=parent.id)
    branch.use("read_hr_file", output=SALARY)
    acme.agent.run(FAY, continues=parent.id)
    acme.agent.post("/runs", user=FAY, continues=branch.id, expect=409)


@pytest.mark.parametrize(("audience", "status"), [(["hr"], 201), (["no such thing"], 400)])
def test_a_withheld_or_malformed_message_does_not_cost_the_user_their_conversation(
    acme, audience, status
):
    run = acme.agent.run(FAY)
    run.post("messages", author="outsider", text=SALARY, audience=audience, expect=status)
    heirs = [acme.agent.run(FAY, **{link: run.id}) for link in ("parent", "continues", "branch_of")]
    assert not any(may_tell(each, FAY) for each in heirs)


@pytest.mark.parametrize("copy", ["cc", "bcc"])
def test_a_copy_counts_even_if_the_label_overlooks_it(hana, copy):
    hana.use("read_hr_file")
    rules = [hana.send(to=OMAR, **{copy: to}).rule for to in (FAY, HANA, [], None)]
    assert rules == ["outside_audience", "clean_run", "clean_run", "clean_run"]


def test_a_user_who_is_in_the_audience_by_one_address_may_be_told_by_name(acme):
    acme.label("notify", source=False, private=False, publishes_to=["user"])
    hana = acme.agent.run("hana", addresses=[HANA, "hana@home.test"])
    fay = unattended(acme).run("fay", addresses=[FAY])
    for run in (hana, fay):
        run.use("read_hr_file")
    assert [run.call("notify").decision for run in (hana, fay)] == ["allow", "review"]
    assert [may_tell(hana, to) for to in ("hana", "hana@home.test", "fay")] == [True, False, False]


def test_only_calls_whose_report_could_still_matter_are_indexed(acme):
    run = acme.agent.run()
    for tool in ("calculate", "crm_lookup", "crm_lookup", "read_inbox"):
        run.use(tool)
    assert Call.objects.get(may_narrow=True).tool == "crm_lookup"


def test_an_attended_agent_gains_nothing_by_handing_work_to_an_unattended_one(acme):
    child = unattended(acme).run(FAY, parent=acme.agent.run(FAY).id)
    assert child.call("read_hr_file").rule == "outside_audience"


def test_an_unattended_run_is_attended_once_an_attended_run_shares_its_context(acme):
    parent = unattended(acme).run(FAY)
    acme.agent.run(FAY, parent=parent.id)
    assert parent.call("read_hr_file").rule == "outside_audience"


def test_a_handle_is_refused_once_its_user_has_left_the_audience(acme, hana):
    reader = reader_of(hana)
    reader.use("read_hr_file")
    handle = reader.post("answer", value={"text": SALARY}).value.text
    audiences.save(actor=acme.operator, audiences={"hr": Named((OMAR,))})
    assert hana.post("resolve", value=handle).rule == "outside_audience"
    refused = hana.send(to=OMAR, body=handle)
    assert (refused.decision, refused.arguments.body) == ("deny", handle)


def test_observe_mode_withholds_nothing_and_still_narrows(acme):
    set_mode(acme.admin, acme.agent, True)
    run = acme.agent.run(FAY)
    assert not acme.agent.report(run.call("read_hr_file"), output=SALARY).withhold
    later = acme.agent.run(FAY, continues=run.id)
    assert later.send(to=FAY).observed.rule == "outside_audience"


def test_mail_that_the_worker_sends_always_counts_cc_and_bcc(acme, hana):
    acme.label("send_email", executor="smtp", connector="mail")
    hana.use("read_hr_file")
    assert [hana.send(to=OMAR, **{name: FAY}).rule for name in ("cc", "bcc")] == [
        "outside_audience"
    ] * 2


def test_only_staff_are_told_a_runs_audience(acme, hana):
    assert acme.reviewer.get(f"/runs/{hana.id}").audience == "everyone"
    hana.use("read_hr_file", output="x", audience=["*@acme.test"])
    words = acme.reviewer.get(f"/runs/{hana.id}").audience
    assert words == "those who are in each of these: anyone at acme.test; hr"
    assert hana.get().audience is None


def test_an_audience_past_the_limit_is_refused(hana):
    many = ["a@a.test"] * (limits.AUDIENCE_MEMBERS + 1)
    refusal = hana.post("messages", author="user", text="Hi", audience=many, expect=400)
    assert "at most 100000 entries" in refusal.detail


def test_a_restore_leaves_nobody_named_in_an_open_runs_audience(acme, hana):
    hana.use("read_hr_file")
    before = Run.objects.get(id=hana.id).audience
    restore_hold.begin(actor=acme.operator, backup_at=timezone.now())
    assert Run.objects.get(id=hana.id).audience == before.narrow(UNSTATED) != before


def test_an_upgrade_leaves_nobody_named_in_the_audience_of_old_private_text(acme, hana):
    private = acme.agent.run(task="Hi")
    Run.objects.update(audience="")
    import_module("agents.migrations.0025_presumed_audiences").presume_nobody(apps, None)
    assert dict(Run.objects.values_list("id", "audience")) == {
        hana.id: EVERYONE,
        private.id: UNSTATED,
    }


class TestWithinAudience:
    @pytest.fixture
    def desk(self, acme):
        """A run that has read what only its user and one customer may learn."""
        run = plan_reply(acme.agent.run(HANA))
        run.say("Where is my order?", audience=["user", CUSTOMER])
        return run

    def test_a_task_and_a_message_are_the_users_to_read(self, acme):
        with_task, with_message = acme.agent.run(HANA, task="Hi"), acme.agent.run(HANA)
        with_message.say("Hi")
        for run in map(plan_reply, (with_task, with_message)):
            assert (may_reply(run, HANA), may_reply(run, OMAR)) == (True, False)

    def test_private_text_that_was_fetched_and_states_no_audience_is_nobodys(self, acme, desk):
        other = plan_reply(acme.agent.run(HANA, task="Hi"))
        other.post("content", kind="retrieval", items=[{"text": SALARY}])
        desk.use("crm_lookup")
        assert (may_reply(desk, CUSTOMER), may_reply(other, HANA)) == (False, False)

    def test_results_that_each_state_an_audience_speak_for_their_output(self, desk):
        desk.use("crm_lookup", output="A", results=[{"text": "A", "audience": ["user", CUSTOMER]}])
        assert may_reply(desk, CUSTOMER)

    def test_it_fails_until_a_private_tools_result_is_reported(self, acme, desk):
        lookup = desk.call("crm_lookup")
        child = plan_reply(acme.agent.run(HANA, parent=desk.id))
        assert (may_reply(desk, CUSTOMER), may_reply(child, CUSTOMER)) == (False, False)
        acme.agent.report(lookup, output="Shipped.", audience=["user", CUSTOMER])
        assert may_reply(desk, CUSTOMER)

    def test_a_call_of_the_same_turn_or_of_a_public_tool_does_not_count(self, desk):
        desk.call("calculate")
        assert may_reply(desk, CUSTOMER)
        _, mail = desk.batch(("crm_lookup", {}), ("send_email", {**MAIL, "to": CUSTOMER}))
        assert mail.rule == "planned"

    def test_a_branchs_unreported_output_counts_only_in_that_branch(self, acme, desk):
        one, other = (plan_reply(acme.agent.run(HANA, branch_of=desk.id)) for _ in range(2))
        one.call("crm_lookup")
        assert [may_reply(each, CUSTOMER) for each in (one, other, desk)] == [False, True, True]

    @pytest.mark.parametrize("reported", [True, False])
    def test_unreported_output_cannot_pass_through_a_store_or_snapshot(self, acme, desk, reported):
        lookup = desk.call("crm_lookup")
        if reported:
            acme.agent.report(lookup, output="Shipped.", audience=["user", CUSTOMER])
        desk.use("draft_email")
        snapshot = desk.post("snapshots", state={}).snapshot.id
        by_store, by_snapshot = (plan_reply(acme.agent.run(HANA)) for _ in range(2))
        by_store.use("read_drafts")
        by_snapshot.post("restore", snapshot=snapshot)
        assert [may_reply(each, CUSTOMER) for each in (by_store, by_snapshot)] == [reported] * 2

    def test_a_persons_finding_does_not_stand_in_for_the_report(self, acme, desk):
        overdue(lookup := desk.call("crm_lookup"))
        acme.reviewer.act("settle", lookup, outcome="succeeded", evidence="It is in the log.")
        assert not may_reply(desk, CUSTOMER)
