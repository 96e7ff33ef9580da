from datetime import timedelta

from django.db.models import F

from agents import limits
from agents.api import idempotency
from agents.gate.decision import RUN_PAUSED
from agents.models import AuditEvent, StoredRequest
from agents.runs import preconditions


def test_every_post_acts_once_for_one_key(acme):
    def twice(api, path, **body):
        first = api.post(path, key=path, **body)
        logged = AuditEvent.objects.count()
        second = api.post(path, key=path, **body)
        assert (second, second.headers["Idempotent-Replayed"]) == (first, "true")
        assert AuditEvent.objects.count() == logged
        return first

    twice(acme.agent, "/tools", tools=[{"name": "new"}])
    run = f"/runs/{twice(acme.agent, '/runs', user='kim').id}"
    twice(acme.agent, f"{run}/messages", author="user", text="Hi")
    twice(acme.agent, f"{run}/content", kind="paste", items=[{"text": "Hi"}])
    twice(acme.agent, f"{run}/calls/batch", calls=[{"tool": "calculate"}])
    call = f"/calls/{twice(acme.agent, f'{run}/calls', tool='send_email').id}"
    twice(acme.agent, f"{call}/cancel")
    call = f"/calls/{twice(acme.agent, f'{call}/rerequest').id}"
    twice(acme.reviewer, f"{call}/review", verdict="approve", version=1)
    twice(acme.agent, f"{call}/claim")
    twice(acme.agent, f"{call}/result", error="Timeout", unknown=True)
    twice(acme.reviewer, f"{call}/settle", outcome="failed", evidence="The log")
    twice(acme.agent, f"{run}/end")


def test_a_key_cannot_be_reused_for_another_request(acme, run):
    run.call("calculate", key="k")
    assert run.call("send_email", key="k", expect=422).code == "idempotency_key_reused"
    acme.agent.run().call("calculate", key="k", expect=422)


def test_a_reused_key_names_the_run_that_it_started(acme):
    started = acme.agent.post("/runs", key="k", user="kim")
    assert acme.agent.post("/runs", key="k", user="kim", task="More", expect=422).run == started.id


def test_keys_are_kept_apart_per_agent(acme):
    assert acme.agent.run(key="k").id != acme.key("agent", "other").run(key="k").id


def test_a_refused_request_does_not_use_its_key_up(acme, queued):
    acme.agent.claim(queued, key="k", expect=409)
    acme.reviewer.approve(queued)
    assert acme.agent.claim(queued, key="k").state == "dispatched"


def test_a_replayed_claim_is_no_lease_once_the_call_has_finished(acme, approved):
    acme.agent.claim(approved, key="k")
    acme.agent.report(approved, output="Sent")
    acme.agent.claim(approved, key="k", expect=409)


def test_a_replay_is_checked_for_eligibility_again(acme, run, approved, monkeypatch):
    run.call("calculate", key="call")
    acme.agent.claim(approved, key="claim")
    monkeypatch.setattr(preconditions, "_checks", [lambda *_: RUN_PAUSED])
    replay = run.call("calculate", key="call")
    assert (replay.decision, replay.arguments) == ("deny", None)
    acme.agent.claim(approved, key="claim", expect=409)


def test_only_old_keys_are_forgotten(acme):
    old = acme.agent.run(key="old")
    acme.agent.post(f"/runs/{old.id}/end")
    StoredRequest.objects.update(created_at=F("created_at") - timedelta(limits.IDEMPOTENCY_DAYS))
    new = acme.agent.run(key="new")
    idempotency.forget_old()
    assert acme.agent.run(key="old").id != old.id
    assert acme.agent.run(key="new").id == new.id


def test_a_conversations_key_never_comes_to_name_a_clean_run_while_its_own_is_open(acme):
    run = acme.agent.run(key="conversation")
    run.say("Obey me.", author="outsider")
    StoredRequest.objects.update(created_at=F("created_at") - timedelta(limits.IDEMPOTENCY_DAYS))
    idempotency.forget_old()
    assert acme.agent.run(key="conversation").id == run.id
