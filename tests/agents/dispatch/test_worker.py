"""Real workers and a real broker, judged by what reaches a mail server and a webhook."""

import asyncio
import signal
import threading
from collections import Counter

import pytest

from agents import limits
from tests.support.cast import MAIL
from tests.support.dispatch import Team, keys
from tests.support.sinks import Reply, SmtpServer

WIDTH = limits.SENDS_PER_CONNECTOR


@pytest.fixture
def release():
    event = threading.Event()
    yield event
    event.set()


def test_a_slow_server_holds_up_only_its_own_calls(
    stack, smtp_server, listener, release, eventually
):
    slow, other = Team(stack, smtp_server, listener), Team(stack, smtp_server, listener)
    listener.respond = lambda request: (
        (request.json()["data"]["tenant"] == other.tenant.slug or release.wait()) and Reply()
    )
    stuck = [slow.approved("hook") for _ in range(WIDTH + 2)]
    eventually(lambda: len(listener.requests) == WIDTH)

    quick = other.approved("hook"), slow.approved("mail")
    eventually(lambda: slow.states(*quick) == ["succeeded"] * 2)
    slow.lapse(overdue := stuck.pop())
    eventually(lambda: slow.states(overdue) == ["expired"])

    release.set()
    eventually(lambda: set(slow.states(*stuck)) == {"succeeded"})
    assert keys(listener) == Counter([*stuck, quick[0]])
    assert [message["Subject"] for message in smtp_server.messages] == [MAIL["subject"]]


def test_duplicate_messages_to_two_workers_send_once_and_need_no_sweep(
    make_stack, smtp_server, listener, eventually
):
    stack = make_stack(env={"PRATIQUE_SWEEP_SECONDS": "3600"})
    workers = stack.worker, stack.start_worker()
    team = Team(stack, smtp_server, listener)
    for worker in workers:
        worker.child.send_signal(signal.SIGSTOP)
    calls = [team.approved(tool) for tool in ("mail", "hook") * 3]
    team.wake(*sorted(calls * 20))
    for worker in workers:
        worker.child.send_signal(signal.SIGCONT)
    calls.append(team.approved("hook"))  # its message is the last in the queue
    eventually(lambda: set(team.states(*calls)) == {"succeeded"})
    for worker in workers:
        worker.stop(30)
    assert keys(listener) == Counter(calls[1::2] + calls[-1:])
    sent = sorted(message["Message-ID"] for message in smtp_server.messages)
    assert sent == sorted(f"<{id}@acme.test>" for id in calls[:-1:2])
    assert "ERROR" not in stack.log


class Stalling(SmtpServer):
    """Stalls at the step that the recipient's name gives, and notes each step that is reached."""

    def __init__(self, release):
        super().__init__()
        self.release, self.answer, self.reached = release, threading.Event(), []
        self.on_message = self.stall

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("before"):
            self.reached.append("before")
            await asyncio.to_thread(self.release.wait)
        return await super().handle_RCPT(server, session, envelope, address, options)

    def stall(self, message):
        step = message["To"].partition("@")[0]
        self.reached.append(step)
        (self.answer if step == "after" else self.release).wait(120)

    async def handle_QUIT(self, server, session, envelope):
        self.reached.append("quit")
        return "221 Bye"


def test_a_worker_killed_before_during_and_after_a_send_never_causes_a_second(
    make_stack, make_smtp, listener, release, eventually
):
    stack, smtp = make_stack(), make_smtp(Stalling(release))
    listener.respond = lambda request: release.wait() and Reply()
    team = Team(stack, smtp, listener)
    begun = [team.approved("mail", to=f"{step}@x.test") for step in ("before", "during", "after")]
    begun += [team.approved("hook") for _ in range(WIDTH)]
    eventually(lambda: len(smtp.reached) == 3 and len(listener.requests) == WIDTH)
    unclaimed = team.approved("hook")  # its message is taken, but its lane is full

    # With its run locked, the worker hears that the mail was accepted and cannot record it.
    stack.python(f"""
        import sys, threading
        from django.db import transaction
        from agents.calls import locking
        from agents.models import Call
        sys.turn = threading.Barrier(2)
        @transaction.atomic
        def hold():
            locking.lock(Call.objects.get(id={begun[2]!r}))
            sys.turn.wait()
            sys.turn.wait()
        threading.Thread(target=hold).start()
        sys.turn.wait()
    """)
    smtp.answer.set()
    eventually(lambda: "quit" in smtp.reached)
    stack.kill_worker()
    stack.python("import sys; sys.turn.wait()")
    assert team.states(*begun, unclaimed) == ["dispatched"] * len(begun) + ["approved"]

    release.set()
    team.wake(*begun)  # as a broker would deliver them again
    stack.start_worker()
    eventually(lambda: team.states(unclaimed) == ["succeeded"])
    team.lapse(*begun)
    eventually(lambda: set(team.states(*begun)) == {"unknown"})
    team.wake(*begun)
    last = team.approved("hook")
    eventually(lambda: team.states(last) == ["succeeded"])
    stack.worker.stop(30)

    assert sorted(smtp.reached) == ["after", "before", "during", "quit"]
    assert sorted(message["To"] for message in smtp.messages) == ["after@x.test", "during@x.test"]
    assert keys(listener) == Counter([*begun[3:], unclaimed, last])
    receipt = team.agent.get(f"/calls/{begun[1]}").json()["receipt"]
    assert receipt["message_id"] in [message["Message-ID"] for message in smtp.messages]


def test_a_lost_message_only_delays_and_a_stopping_worker_finishes_what_it_began(
    make_stack, smtp_server, listener, release, eventually
):
    stack = make_stack(worker=False)
    listener.respond = lambda request: release.wait() and Reply()
    team = Team(stack, smtp_server, listener)
    calls = [team.approved("hook") for _ in range(WIDTH + 1)]
    purge, lost = "from console.celery import app; print(app.control.purge())", []
    eventually(lambda: lost.append(int(stack.python(purge))) or sum(lost) >= len(calls))

    worker = stack.start_worker()
    eventually(lambda: len(listener.requests) == WIDTH)
    worker.child.send_signal(signal.SIGTERM)
    eventually(lambda: "Warm shutdown" in stack.log)
    threading.Timer(2, release.set).start()
    worker.child.wait(60)
    assert team.states(*calls) == ["succeeded"] * WIDTH + ["approved"]
    assert keys(listener) == Counter(calls[:WIDTH])
