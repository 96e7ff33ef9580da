"""Saving, listing and restoring snapshots."""

import pytest

from agents import limits
from tests.memory.cast import PAGE, POISON, session

STATE = {"notes": [POISON], "step": 2}


def save(run, **fields):
    return run.post("snapshots", **{"state": STATE, **fields}).snapshot


def test_a_snapshots_context_passes_with_its_state(fresh, quarantine):
    first = fresh()
    first.read()
    saved, later = save(first), fresh()

    answer = later.post("restore", snapshot=saved.id)

    assert (answer.decision, answer.state, answer.tainted) == ("allow", STATE, True)
    assert (later.get().private, later.send().decision) == (True, "review")
    quarantine(uri=PAGE)
    assert later.get().state == "paused"


def test_only_a_snapshot_from_after_the_exposure_is_invalidated(
    acme, fresh, quarantine, maybe_work
):
    run = fresh()
    said = run.say("Compare the vendors.")
    before = save(run, name="before", state="clean")
    run.read()
    after = save(run, name="after")
    quarantine(uri=PAGE)
    maybe_work()

    listed = acme.agent.get("/snapshots", user="user-1").snapshots
    assert [(each.name, each.valid) for each in listed] == [("before", True), (None, False)]
    assert fresh().post("restore", snapshot=before.id).state == "clean"
    later = fresh()
    refused = later.post("restore", snapshot=after.id)
    assert (refused.decision, refused.state, refused.tainted) == ("deny", None, False)
    assert refused.rebuild == {"snapshot": after.id, "sources": 1, "records": 0}
    assert [each.id for each in later.post("material", snapshot=after.id).sources] == [said]
    assert run.post("snapshots", state=STATE).rule == "run_paused"


def test_a_snapshot_is_for_its_own_user_agent_and_tenant(acme, rival, fresh):
    saved = save(fresh())
    assert fresh("user-2").post("restore", snapshot=saved.id, expect=400).code == "other_user"
    fresh("user-2").post("material", snapshot=saved.id, expect=404)
    for api in (acme.key("agent", "other"), rival.agent):
        session(api).post("restore", snapshot=saved.id, expect=404)
        assert api.get("/snapshots").snapshots == []


@pytest.mark.parametrize(
    ("state", "status"),
    [("x" * limits.SNAPSHOT_BYTES, 413), (None, 400), ("\ud800", 400)],
    ids=["large", "null", "surrogate"],
)
def test_a_state_that_cannot_be_kept_is_refused(fresh, state, status):
    fresh().post("snapshots", state=state, expect=status)


def test_any_state_comes_back_as_it_was_and_a_repeated_save_keeps_one(fresh):
    run, state = fresh(), {"z": 2**63, "a": ["nul \x00", 1.0, False]}
    saved = save(run, state=state, key="k")
    assert save(run, state=state, key="k").id == saved.id
    assert repr(fresh().post("restore", snapshot=saved.id).state) == repr(state)
