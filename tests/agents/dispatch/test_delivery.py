from django.db import OperationalError

from agents.calls import results
from agents.dispatch import webhook
from agents.dispatch.connectors import delete_connector
from agents.dispatch.delivery import deliver
from agents.models import Call


def test_only_an_approved_call_is_sent(acme, hook, listener, tainted):
    queued, rejected, cancelled = (tainted.send() for _ in range(3))
    acme.reviewer.reject(rejected)
    acme.reviewer.approve(cancelled)
    acme.agent.post(f"/calls/{cancelled.id}/cancel")
    states = [hook.deliver(call).state for call in (queued, rejected, cancelled)]
    deliver("call_gone")
    assert (states, listener.requests) == (["queued", "rejected", "cancelled"], [])


def test_the_gate_is_asked_again_before_the_send(acme, hook, listener, tainted):
    call = tainted.send()
    acme.reviewer.approve(call)
    acme.label("send_email", when_tainted="block")
    assert (hook.deliver(call).state, listener.requests) == ("denied", [])


def test_a_missing_connector_is_a_clear_failure_that_can_be_requested_again(acme, hook, listener):
    delete_connector(actor=acme.operator, connector=hook.connector)
    call = hook.send()
    assert call.state == "failed"
    assert call.result.text == "There is no connector named 'out'. Nothing was sent."
    hook.configure()
    again = acme.agent.post(f"/calls/{call.id}/rerequest")
    acme.reviewer.approve(again)
    assert (hook.deliver(again).state, len(listener.requests)) == ("succeeded", 1)


def test_a_connector_of_the_wrong_kind_is_a_clear_failure(acme, hook, listener):
    acme.label("send_email", executor="smtp")
    call = hook.send()
    assert (call.state, listener.requests) == ("failed", [])
    assert "is of the kind webhook, not smtp" in call.result.text


def test_another_tenants_connector_is_not_used(rival, hook, listener):
    rival.label("send_email", executor="webhook", connector="out")
    assert (hook.deliver(rival.agent.run().send()).state, listener.requests) == ("failed", [])


def test_a_secret_that_cannot_be_opened_is_a_clear_failure(hook, listener, settings):
    settings.SECRET_KEY = "another install's secret, long enough"
    call = hook.send()
    assert (call.state, listener.requests) == ("failed", [])
    assert "enter it again" in call.result.text


def test_an_error_of_our_own_during_the_send_is_unknown(hook, listener, monkeypatch):
    monkeypatch.setattr(webhook, "_read", lambda response: 1 / 0)
    assert (hook.send().state, len(listener.requests)) == ("unknown", 1)


def test_the_result_outlasts_a_database_restart_with_no_second_send(hook, listener, monkeypatch):
    def fail_once(**_):
        monkeypatch.undo()
        raise OperationalError

    monkeypatch.setattr(results, "report_result", fail_once)
    hook.send()
    assert (Call.objects.get().state, len(listener.requests)) == ("succeeded", 1)
