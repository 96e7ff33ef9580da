"""What a run read while no quarantine bound its tenant, when the first one opens."""

import pytest

from agents.models import Run, StoreTotal
from agents.runs import exposures
from tests.memory.quarantine.cast import quarantine
from tests.support.statements import statements


def read_many(run):
    pages = [{"text": f"Page {n}.", "uri": f"https://site-{n}.test/"} for n in range(99)]
    run.post("content", kind="retrieval", items=pages)
    return run


def test_the_first_check_reads_only_the_end_of_a_long_log(acme):
    run = read_many(acme.agent.run())
    quarantine(acme.security, origin="https://elsewhere.test").traced()
    assert len(exposures.unchecked(Run.objects.get(id=run.id))[0]) < 8
    assert run.call("calculate").decision == "allow"


@pytest.mark.parametrize("traced", [False, True])
def test_a_quarantine_reaches_the_start_of_a_long_log(acme, traced):
    run = read_many(acme.agent.run())
    case = quarantine(acme.security, origin="https://site-0.test")
    if traced:
        case.traced()
    assert run.call("calculate").rule == "run_paused"
    assert acme.agent.run(continues=run.id).get().state == "paused"


@pytest.mark.parametrize("traced", [False, True])
def test_a_quarantine_reaches_the_first_of_a_stores_many_writers(acme, traced):
    for number in range(9):
        writer = acme.agent.run()
        writer.read(f"Page {number}.", uri=f"https://site-{number}.test/")
        writer.use("draft_email")
    assert all(len(exposures.unchecked(each)[0]) < 8 for each in StoreTotal.objects.all())
    case = quarantine(acme.security, origin="https://site-0.test")
    if traced:
        case.traced()
    assert acme.agent.run().call("read_drafts").rule == "store_quarantined"


def test_a_standing_quarantine_catches_a_page_anywhere_in_a_report(acme):
    quarantine(acme.security, origin="https://site-3.test").traced()
    assert read_many(acme.agent.run()).get().state == "paused"


def test_with_no_quarantine_a_decision_makes_no_statement_for_one(acme, rival):
    quarantine(rival.security, origin="https://elsewhere.test").traced()
    run = acme.agent.run()
    run.call("calculate")
    with statements() as without:
        run.call("calculate")
    case = quarantine(acme.security, origin="https://elsewhere.test").traced()
    with statements() as standing:
        run.call("calculate")
    case.release()
    with statements() as released:
        run.call("calculate")
    assert len(without) == len(released) == len(standing) - 1
