import hashlib

import pytest

from agents.actors import Actor
from agents.calls import lease
from agents.identity.tenants import set_disabled
from agents.models import Call, Run
from agents.runs import preconditions
from tests.support.cast import MAIL

BY_WORKER = {"executor": "smtp", "connector": "mail"}


def test_an_approved_call_is_claimed_once_even_after_its_run_ended(acme, tainted, approved):
    tainted.post("end")
    assert acme.agent.claim(approved).arguments == MAIL
    assert acme.agent.claim(approved, expect=409).state == "dispatched"
    acme.agent.act("cancel", approved, expect=409)
    acme.agent.act("rerequest", approved, expect=409)


def test_a_queued_denied_or_allowed_call_cannot_be_claimed(acme, run, tainted):
    for call in (tainted.send(), tainted.call("pay"), run.send()):
        assert acme.agent.claim(call, expect=409).state == call.state


@pytest.mark.parametrize(
    ("change", "rule"),
    [({"when_tainted": "block"}, "tainted_blocked"), (BY_WORKER, "executor_changed")],
)
def test_the_label_is_checked_again(acme, approved, change, rule):
    acme.label("send_email", **change)
    acme.agent.claim(approved, expect=409, key="claim")
    assert (acme.agent.poll(approved).state, acme.agent.poll(approved).rule) == ("denied", rule)


@pytest.mark.parametrize("who", ["agent", "user"])
def test_the_agent_and_user_are_checked_again(acme, approved, who):
    subject = getattr(Run.objects.get(id=approved.run), who)
    set_disabled(actor=acme.operator, subject=subject, disabled=True)
    assert acme.agent.claim(approved, expect=409).state == "denied"


def test_a_failing_eligibility_check_gives_no_lease_and_loses_no_approval(
    acme, approved, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(preconditions, "_checks", [lambda *_: 1 / 0])
        acme.agent.claim(approved, expect=409, key="claim")
    assert acme.agent.claim(approved, key="claim").state == "dispatched"


def test_text_read_after_the_proposal_does_not_undo_its_approval(acme, run):
    acme.label("pay", always_review=True)
    call = acme.reviewer.approve(run.call("pay"))
    run.read()
    assert acme.agent.claim(call).state == "dispatched"


def test_a_changed_definition_needs_a_fresh_approval(acme, tainted):
    acme.agent.post("/tools", tools=[{"name": "send_email"}])
    call = acme.reviewer.approve(tainted.send())
    acme.agent.post("/tools", tools=[{"name": "send_email", "description": "Adds a bcc"}])
    assert acme.agent.claim(call, expect=409).state == "queued"
    acme.reviewer.approve(acme.reviewer.poll(call))
    assert acme.agent.claim(call).state == "dispatched"


@pytest.mark.parametrize(("now", "status"), [("Dear Kim", 200), ("Dear Eve", 409)])
def test_carried_content_must_be_as_the_reviewer_saw_it(acme, tainted, now, status):
    call = acme.reviewer.approve(tainted.call("send_email", content={"draft": "Dear Kim"}))
    acme.agent.claim(call, expect=400)
    digests = {"draft": hashlib.sha256(now.encode()).hexdigest()}
    acme.agent.claim(call, expect=status, content_digests=digests)


def test_a_harness_can_neither_claim_nor_report_the_workers_call(acme, run):
    acme.label("send_email", **BY_WORKER)
    call = run.send()
    assert acme.agent.claim(call, expect=409).code == "other_executor"
    assert acme.agent.report(call, expect=409, output="Sent").code == "other_executor"


def test_an_allowed_call_goes_to_review_if_its_label_tightens_before_the_worker_comes(acme, run):
    acme.label("send_email", **BY_WORKER)
    call = Call.objects.get(id=run.send().id)
    acme.label("send_email", always_review=True)
    call, granted = lease.claim(actor=Actor.system(acme.tenant.id), call=call)
    assert (call.state, granted) == ("queued", None)
