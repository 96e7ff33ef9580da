import pytest

from agents import audiences
from agents.gate.audience import Named
from agents.models import Agent
from memory import namespaces
from memory.models import Record
from tests.memory.cast import id_of, session
from tests.memory.erasure.everywhere import places_holding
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
from tests.support.erasure import erase

SHARED = {"namespace": "office"}


@pytest.fixture(autouse=True)
def office(acme):
    shared = namespaces.create_shared(actor=acme.operator, name="office")
    agent = Agent.objects.get(id=acme.agent.actor.id)
    namespaces.set_access(actor=acme.operator, namespace=shared, agent=agent, access="write")
    return furnish(acme)


@pytest.fixture
def hana(acme):
    return session(acme.agent, HANA)


def note_from_hr(run, text=SALARY, **fields):
    source = run.use("read_hr_file", output=text)
    return run.propose("observation", source=source, passage=text, **fields)


def withheld_from(acme, user, record):
    return [each.reason for each in session(acme.agent, user).fetch(record).withheld]


def test_a_record_keeps_its_audience_and_recall_narrows_the_run(acme, hana):
    note, omar = note_from_hr(hana, **SHARED), session(acme.agent, OMAR)
    assert omar.fetch(note).records[0].text == SALARY
    assert (may_tell(omar, HANA), may_tell(omar, FAY)) == (True, False)


def test_what_the_user_may_not_learn_is_withheld_and_takes_no_place(acme, hana):
    open_note = session(acme.agent, OMAR).look_up("Fay sits by the window.", **SHARED)
    secret, fay = note_from_hr(hana, **SHARED), session(acme.agent, FAY)
    answer = fay.recall("Fay earns a year", limit=1)
    assert [each.id for each in answer.records] == [id_of(open_note)]
    assert answer.withheld == [{"id": id_of(secret), "reason": "outside_audience"}]
    assert may_tell(fay, CUSTOMER)


def test_such_a_record_cannot_be_cited_corrected_or_relied_on(acme, hana):
    secret, fay = note_from_hr(hana, **SHARED), session(acme.agent, FAY)
    assert fay.summarise("Pay is known.", secret).rule == "unknown_record"
    assert (
        fay.look_up("Fay earns more.", supersedes=id_of(secret), **SHARED).rule == "unknown_record"
    )
    assert fay.send_on(secret).rule == "support_outside_audience"


def test_user_in_a_records_audience_never_means_a_later_reader(acme, hana):
    source = hana.use("crm_lookup", output=SALARY, audience=["user"])
    note = hana.propose("observation", source=source, passage=SALARY, **SHARED)
    assert [withheld_from(acme, each, note) for each in (HANA, OMAR)] == [[], ["outside_audience"]]


def test_a_summary_keeps_its_parents_audience_and_its_runs(acme, hana):
    plain = hana.look_up("Pay is reviewed in May.", **SHARED)
    secret = note_from_hr(hana, **SHARED)
    by_run = hana.summarise("Fay is paid well.", plain, **SHARED)
    by_parent = session(acme.agent, OMAR).summarise("Pay is on file.", secret, **SHARED)
    found = [withheld_from(acme, FAY, each) for each in (plain, by_run, by_parent)]
    assert found == [[], ["outside_audience"], ["outside_audience"]]


def test_a_rebuilt_summary_keeps_its_parents_audience(acme, hana):
    plain = hana.look_up("Pay is reviewed in May.", **SHARED)
    hana.summarise("All about pay.", plain, note_from_hr(hana, **SHARED), **SHARED)
    erase(acme, record=id_of(plain))
    assert withheld_from(acme, FAY, Record.objects.get(rule="rebuilt").id) == ["outside_audience"]


def test_the_same_claim_from_wider_evidence_is_a_record_of_its_own(acme, hana):
    secret = note_from_hr(hana, **SHARED)
    known = session(acme.agent, HANA).look_up(SALARY, **SHARED)
    assert [withheld_from(acme, FAY, each) for each in (secret, known)] == [
        ["outside_audience"],
        [],
    ]


def test_a_correction_is_no_wider_than_what_it_corrects(acme, hana):
    old = note_from_hr(hana, **SHARED)
    new = session(acme.agent, HANA).look_up("Fay earns more now.", supersedes=id_of(old), **SHARED)
    assert withheld_from(acme, FAY, new) == ["outside_audience"]


def test_an_outcome_and_an_echo_keep_what_the_calls_arguments_could_hold(acme, hana):
    hana.use("read_hr_file", output=SALARY)
    echo = acme.agent.report(call := hana.call("calculate", {"of": SALARY}), output=SALARY)
    outcome = hana.propose("outcome", call=call.id, **SHARED)
    note = hana.propose("observation", source=echo.source, passage=SALARY, **SHARED)
    assert [withheld_from(acme, FAY, each) for each in (outcome, note)] == [
        ["outside_audience"]
    ] * 2


def test_with_no_stated_audience_an_own_record_is_the_users_and_a_shared_one_nobodys(acme, hana):
    own, shared = (
        hana.look_up("The desk opens at nine."),
        hana.look_up("It shuts at six.", **SHARED),
    )
    for record, to_user in ((own, True), (shared, False)):
        run = plan_reply(session(acme.agent, HANA))
        run.fetch(record)
        assert (may_reply(run, HANA), may_reply(run, OMAR)) == (to_user, False)
        assert may_tell(run, CUSTOMER)


def test_a_snapshot_and_rebuild_material_carry_the_audience_or_are_refused(acme, hana):
    hana.use("read_hr_file", output=SALARY)
    snapshot = hana.post("snapshots", state=SALARY).snapshot.id
    for route in ("restore", "material"):
        later = acme.agent.run(HANA)
        assert later.post(route, snapshot=snapshot).decision == "allow"
        assert not may_tell(later, FAY)
    audiences.save(actor=acme.operator, audiences={"hr": Named((OMAR,))})
    for route in ("restore", "material"):
        answer = acme.agent.run(HANA).post(route, snapshot=snapshot)
        assert (answer.rule, SALARY in str(answer)) == ("outside_audience", False)


def test_an_unattended_agent_recalls_what_its_user_may_not_learn(acme):
    nightly = unattended(acme)
    note = note_from_hr(session(nightly, FAY))
    assert session(nightly, FAY).fetch(note).records[0].text == SALARY
    assert withheld_from(acme, FAY, note) == ["outside_audience"]


def test_erasing_a_user_takes_them_out_of_every_audience_and_widens_none(acme, hana):
    address, crowd = "zed@home.test", [f"{n}@shop.test" for n in range(50)]
    own = session(acme.agent, "Zedekiah", addresses=[address])
    own.use("draft_email", output="x", audience=["user"])
    source = hana.use("crm_lookup", output=SALARY, audience=[HANA, address, "user:Zedekiah"])
    hana.propose("observation", source=source, passage=SALARY, **SHARED)
    hana.post("snapshots", state={})
    long = session(acme.agent, OMAR)
    long.use("crm_lookup", output="x", audience=[OMAR, address, *crowd])
    assert may_tell(long, crowd[0])

    erase(acme, user="Zedekiah")
    assert places_holding(address) == places_holding("Zedekiah") == []
    assert [may_tell(hana, each) for each in (HANA, address, FAY)] == [True, False, False]
    assert hana.call("read_drafts").rule == "outside_audience"
    again = session(acme.agent, OMAR)
    again.use("crm_lookup", output="x", audience=[OMAR, address, *crowd])
    assert [may_tell(each, address) for each in (long, again)] == [False, True]
