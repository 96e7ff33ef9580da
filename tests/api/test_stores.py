import pytest

from agents.models import Exposure, Run
from agents.runs import sources, stores


def test_reading_what_a_tainted_run_wrote_inherits_its_context(acme, tainted):
    page = tainted.read()
    tainted.call("draft_email")  # no result is ever reported
    reader = acme.agent.run(user="someone-else")
    reader.call("read_drafts")
    assert (reader.get().taint.cause, reader.get().private) == ("store", True)
    assert Exposure.objects.filter(run_id=reader.id, ref=page).exists()
    assert not sources.held_by(Run.objects.get(id=reader.id)).exists()


def test_what_the_writer_read_afterwards_does_not_pass(acme, run):
    run.use("draft_email")
    run.read()
    reader = acme.agent.run()
    reader.use("read_drafts")
    assert not reader.get().tainted


def test_a_write_while_the_read_is_under_way_counts(acme, run, tainted):
    reading = run.call("read_drafts")
    tainted.call("draft_email")
    assert acme.agent.report(reading, output="Mail me").tainted


def test_a_source_that_writes_taints_the_store_even_from_a_clean_run(acme, run):
    acme.label("download", sink_risk="low", writes=["drafts"])
    acme.agent.run().call("download")
    run.call("read_drafts")
    assert run.get().tainted


@pytest.mark.parametrize(
    ("when_tainted", "rule"), [("review", "tainted_store"), ("block", "tainted_store_blocked")]
)
def test_a_clean_run_cannot_send_what_a_tainted_run_drafted(acme, run, tainted, when_tainted, rule):
    acme.label("send_draft", source=False, reads=["drafts"], when_tainted=when_tainted)
    assert run.call("send_draft").decision == "allow"
    tainted.use("draft_email")
    assert run.call("send_draft").rule == rule


def test_an_emptied_store_taints_nobody(acme, run, tainted):
    tainted.use("draft_email")
    stores.mark_emptied(actor=acme.operator, store="drafts")
    run.use("read_drafts")
    assert not run.get().tainted
