"""When records return to use, memory is as it was before the case."""

import pytest

from agents.models import AuditEvent
from memory.models import Record
from tests.memory.cast import PAGE, id_of

DECISION = "Cedar may ship in March if legal signs off."


@pytest.fixture
def summary(fresh):
    """A summary of a sound record and of a note of the page."""
    return id_of(fresh().summarise("Ship, and report.", fresh().look_up(DECISION), fresh().note()))


@pytest.fixture
def in_use(fresh):
    """The summaries that a new run can recall."""

    def in_use():
        ids = list(Record.objects.filter(kind="summary").values_list("id", flat=True))
        return [each.id for each in fresh().recall(ids=ids).records]

    return in_use


def latest_rebuilt():
    return Record.objects.filter(rule="rebuilt").latest("id").id


def test_a_rebuilt_summary_gives_way_to_its_original(summary, in_use, quarantine):
    case = quarantine(uri=PAGE).traced()
    assert in_use() == [latest_rebuilt()]

    case.release()

    assert in_use() == [summary]
    assert case.get("/impact").counts.rebuilt == 0
    assert AuditEvent.objects.get(action="memory.superseded").subject == latest_rebuilt()


@pytest.mark.parametrize("corrected", [False, True])
def test_a_call_that_relies_on_it_can_still_run(acme, fresh, summary, quarantine, corrected):
    case, run = quarantine(uri=PAGE).traced(), fresh()
    run.read("Hello.", "https://other.test/")
    call = run.send_on(latest_rebuilt())

    case.release()

    if corrected:
        news = fresh().look_up("Cedar ships in May.")
        fresh().summarise("Cedar ships in May.", news, supersedes=summary)
        assert acme.reviewer.approve(call, expect=409).code == "support_superseded"
    else:
        acme.reviewer.approve(call)
        assert acme.agent.post(f"/calls/{call.id}/claim").arguments == call.arguments


def test_it_stays_until_the_last_case_on_the_original_is_released(summary, in_use, quarantine):
    first, second = quarantine(uri=PAGE).traced(), quarantine(origin=PAGE).traced()
    first.release()
    assert in_use() == [latest_rebuilt()]
    second.release()
    assert in_use() == [summary]


def test_a_later_case_rebuilds_it_again_and_only_once(summary, in_use, quarantine):
    quarantine(uri=PAGE).traced().release()
    quarantine(uri=PAGE).traced().confirm()
    assert in_use() == [latest_rebuilt()]


def test_it_also_gives_way_to_an_original_that_is_revalidated(fresh, in_use, quarantine):
    sound, run = fresh().look_up(DECISION), fresh()
    run.read()
    original = id_of(run.summarise("Ship.", sound))
    case = quarantine(uri=PAGE).traced()
    assert in_use() == [latest_rebuilt()]

    case.revalidate(original)

    assert in_use() == [original]


def test_it_stays_if_the_original_has_been_erased(summary, in_use, quarantine):
    case = quarantine(uri=PAGE).traced()
    Record.objects.filter(id=summary).update(state="erased")
    case.release()
    assert in_use() == [latest_rebuilt()]


def test_a_correction_made_meanwhile_outlasts_the_release(fresh, summary, in_use, quarantine):
    case = quarantine(uri=PAGE).traced()
    news = fresh().look_up("Cedar ships in May.")
    correction = fresh().summarise("Cedar ships in May.", news, supersedes=latest_rebuilt())

    case.release()

    assert in_use() == [id_of(correction)]


def test_a_contradiction_that_came_meanwhile_becomes_a_dispute(fresh, quarantine):
    first = fresh().note("Pay to account 1.", "https://bank.test/")
    case = quarantine(record=first)
    second = fresh().note("Pay to account 2.", supersedes=id_of(first))
    assert fresh().send_on(second).decision == "allow"

    case.release()

    assert [fresh().send_on(each).rule for each in (first, second)] == ["support_disputed"] * 2
