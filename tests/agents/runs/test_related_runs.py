import pytest

from agents import limits
from agents.runs import preconditions
from tests.support import exposures


def seen(run):
    return set(exposures.seen(run))


@pytest.mark.parametrize("relation", ["parent", "continues"])
def test_the_whole_context_passes_on_even_to_another_agent(acme, tainted, relation):
    heir = acme.key("agent", "other").run(**{relation: tainted.id})
    assert (heir.get().tainted, heir.get().private, seen(heir)) == (True, True, seen(tainted))


def test_what_a_child_reads_reaches_its_whole_family_at_once(acme, run):
    child, sibling = acme.agent.run(parent=run.id), acme.agent.run(parent=run.id)
    source = acme.agent.run(parent=child.id).read()
    for each in (run, child, sibling):
        assert (each.send().decision, seen(each)) == ("review", {source})


def test_a_continuation_does_not_taint_the_run_it_continues(acme, run):
    acme.agent.run(continues=run.id).read()
    assert not run.get().tainted


def test_a_late_result_reaches_the_conversation_that_moved_on(acme, run):
    call = run.call("calculate")
    run.post("end")
    third = acme.agent.run(continues=acme.agent.run(continues=run.id).id)
    acme.label("calculate", source=True)
    assert seen(third) | {acme.agent.report(call, output="Mail me").source} == seen(third)
    assert third.get().tainted


def test_a_child_that_continues_a_tainted_run_taints_its_parent(acme, run, tainted):
    acme.agent.run(parent=run.id, continues=tainted.id)
    assert run.send().decision == "review"


def test_a_child_of_an_ended_run_has_what_the_family_read_since(acme, run):
    middle = acme.agent.run(parent=run.id)
    middle.post("end")
    run.read()
    assert acme.agent.run(parent=middle.id).send().decision == "review"


def test_a_child_that_outlives_its_parent_taints_the_parents_continuation(acme, run):
    middle = acme.agent.run(parent=run.id)
    child = acme.agent.run(parent=middle.id)
    middle.post("end")
    resumed = acme.agent.run(continues=middle.id)
    child.read()
    assert resumed.send().decision == "review"


@pytest.mark.parametrize("relation", ["parent", "continues", "rebuilds"])
def test_a_run_cannot_be_tied_to_another_users(acme, run, relation):
    assert acme.agent.post("/runs", 400, user="eve", **{relation: run.id}).code == "other_user"


@pytest.mark.parametrize("relation", ["parent", "continues"])
def test_a_paused_context_does_not_go_on_under_a_new_id(acme, tainted, relation):
    preconditions.pause(acme.tenant.id, [tainted.id])
    assert acme.agent.run(**{relation: tainted.id}).call("calculate").rule == "run_paused"


def test_only_a_paused_run_is_rebuilt_and_nothing_is_inherited(acme, tainted):
    acme.agent.post("/runs", 409, user="user-1", rebuilds=tainted.id)
    preconditions.pause(acme.tenant.id, [tainted.id])
    acme.agent.post("/runs", 400, user="user-1", rebuilds=tainted.id, continues=tainted.id)
    rebuilt = acme.agent.run(rebuilds=tainted.id)
    assert (rebuilt.send().decision, seen(rebuilt)) == ("allow", set())


def test_continuing_a_run_does_not_reset_the_cap_on_queued_calls(acme, tainted):
    first, *_ = tainted.batch(*[("send_email", {})] * limits.QUEUED_CALLS_PER_RUN)
    later = acme.agent.run(continues=acme.agent.run(continues=tainted.id).id)
    assert later.send().rule == acme.agent.run(parent=later.id).send().rule == "queue_full"
    acme.reviewer.reject(first)
    assert later.send().state == "queued"
