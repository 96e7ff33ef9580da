import time

import pytest

from agents.identity.tenants import set_disabled
from agents.models import Agent, AuditEvent
from tests.support.cast import set_mode


@pytest.fixture
def observed(acme):
    set_mode(acme.admin, acme.agent, True)
    run = acme.agent.run()
    run.page = run.read()
    return run


def test_only_an_admin_sets_it_and_the_log_says_so(acme):
    for party in (acme.agent, acme.reviewer, acme.security):
        set_mode(party, acme.agent, True, expect=403)
    set_mode(acme.admin, acme.agent, True)
    assert AuditEvent.objects.get(action="agent.observed").actor_name == "admin"
    assert [each.observe_mode for each in acme.reviewer.get("/agents").agents] == [True]


def test_calls_run_and_record_what_would_have_been(acme, observed):
    calls = [observed.send(), observed.call("pay"), observed.call("calculate")]
    assert [(call.state, call.observed.decision, call.observed.rule) for call in calls] == [
        ("dispatched", "review", "tainted_high_risk"),
        ("dispatched", "deny", "tainted_blocked"),
        ("dispatched", "allow", "low_risk"),
    ]
    assert (observed.get().observe_mode, observed.get().tainted) == (True, True)
    assert set(observed.tools().values()) == {"direct"}
    set_mode(acme.admin, acme.agent, False)
    assert (observed.send().decision, observed.send().observed) == ("review", None)


def test_a_quarantine_an_end_and_a_disabled_agent_still_bind(acme, observed):
    acme.security.post("/quarantines", source=observed.page, reason="Poison")
    assert observed.send().rule == "run_paused"
    ended, live = acme.agent.run(), acme.agent.run()
    ended.post("end")
    assert ended.send().rule == "run_ended"
    set_disabled(actor=acme.operator, subject=Agent.objects.get(), disabled=True)
    assert live.send().rule == "agent_disabled"


def test_memory_admission_still_binds(observed):
    made_up = observed.post("memories", kind="observation", source=observed.page, passage="No")
    assert made_up.decision == "refused"


def test_its_taint_reaches_an_enforced_agent(acme, observed):
    assert acme.key("agent", "strict").run(parent=observed.id).send().decision == "review"


def test_an_enforced_agent_cannot_escape_by_handing_work_to_it(acme, observed):
    strict = acme.key("agent", "strict").run()
    strict.read()
    child = acme.agent.run(parent=strict.id)
    assert (child.send().decision, child.get().observe_mode) == ("review", False)


def test_a_server_whose_clock_is_behind_gives_no_way_out_either(acme, observed, monkeypatch):
    earlier, strict = time.time_ns(), acme.key("agent", "strict").run()
    strict.read()
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: earlier)
        child = acme.agent.run(parent=strict.id)
    assert child.id < strict.id
    assert child.send().decision == "review"
