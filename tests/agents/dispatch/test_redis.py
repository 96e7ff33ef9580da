"""A real Redis that hangs, dies and comes back, under a real server and worker."""

import signal

import pytest

from tests.support.dispatch import Team, keys
from tests.support.waiting import eventually

pytestmark = pytest.mark.postgresql  # the run that has Redis


def test_no_request_waits_for_a_broker_that_hangs(make_stack, broker, smtp_server, listener):
    stack = make_stack(worker=False, env={"REDIS_URL": broker.url})
    team = Team(stack, smtp_server, listener)
    broker.process.child.send_signal(signal.SIGSTOP)
    calls = [team.approved("hook") for _ in range(3)]
    assert stack.log.count("ERROR") < len(calls)  # or each had waited until its message failed
    eventually(lambda: "The broker did not take agents." in stack.log)

    broker.process.child.send_signal(signal.SIGCONT)
    stack.start_worker()
    eventually(lambda: team.states(*calls) == ["succeeded"] * 3)
    assert keys(listener) == dict.fromkeys(calls, 1)


@pytest.mark.slow
def test_a_worker_and_its_clock_outlive_the_broker(make_stack, broker, smtp_server, listener):
    stack = make_stack(env={"REDIS_URL": broker.url})
    team = Team(stack, smtp_server, listener)
    broker.stop(signal.SIGKILL)
    lost = team.approved("hook")
    eventually(lambda: "The broker did not take agents." in stack.log)
    broker.start()
    eventually(lambda: team.states(lost) == ["succeeded"])  # only the sweep knows of it
    assert keys(listener) == {lost: 1}

    broker.stop(signal.SIGKILL)
    stack.worker.child.send_signal(signal.SIGTERM)
    assert stack.worker.child.wait(60) == 0
