import threading

import pytest
from django.utils import timezone
from standardwebhooks import Webhook

from agents import states
from agents.dispatch.connectors import save_connector
from agents.models import Channel
from agents.notifications.channels import save_channel
from pratique_client import Event
from tests.agents.notifications.test_notifications import SECRET, sweep
from tests.support.cast import LABELS
from tests.support.sinks import Reply, listening


def ids(listener):
    return [request.headers["webhook-id"] for request in listener.requests]


@pytest.fixture
def subscribe(acme, listener, staff):
    options = {"url": listener.url}
    save_connector(actor=acme.operator, name="app", kind="webhook", options=options, secret=SECRET)
    form = {"connector": "app", "group": "all", "topics": "events"}
    return lambda **more: staff.post("people/notifications/new/", form, **more)


def test_a_webhook_gets_the_feeds_events_from_its_creation_on(acme, subscribe, listener, queued):
    cursor = acme.agent.get("/events").cursor
    assert "Events, for an application" in subscribe().words
    acme.reviewer.approve(queued)
    acme.agent.claim(queued)
    sweep(wait=False)
    sweep()
    bodies = [Webhook(SECRET).verify(each.body, dict(each.headers)) for each in listener.requests]
    assert [body["data"] for body in bodies] == acme.agent.get("/events", cursor=cursor).events
    assert [body["type"] for body in bodies] == ["call.approved", "call.dispatched"]


def test_only_a_reviewed_call_wakes_the_sender(acme, tainted, monkeypatch):
    monkeypatch.setattr(states, "wake", (woken := []).append)
    tainted.use("calculate")
    call = tainted.send()
    assert woken == []
    acme.reviewer.approve(call)
    assert woken == ["agents.notify"]


def test_a_refused_event_backs_off_and_is_not_overtaken(acme, subscribe, listener, staff, tainted):
    subscribe()
    cursor = acme.agent.get("/events", cursor="now").cursor
    for _ in range(3):
        tainted.send()
    a, b, c = (event.id for event in acme.agent.get("/events", cursor=cursor).events)
    listener.respond = lambda request: Reply(503 if request.headers["webhook-id"] == b else 200)
    pauses = []
    for _ in range(2):
        sweep()
        pauses.append(Channel.objects.get().due_at - timezone.now())
    assert pauses[1] > pauses[0] * 1.5
    assert "status 503" in staff.get("people/notifications/").words
    listener.reply(200)
    channel = Channel.objects.get()  # saving it tries again at once, from the same place
    save_channel(actor=acme.operator, channel=channel, connector="app", topics=["events"])
    sweep(wait=False)
    assert ids(listener) == [a, b, b, b, c]
    assert "status 503" not in staff.get("people/notifications/").words


def test_events_share_a_channel_with_no_other_topic(subscribe):
    assert "no other topic" in subscribe(topics=["events", "calls"], expect=400).words


def test_a_worker_delivers_past_a_receiver_that_hangs(stack, listener, eventually):
    release, tenant = threading.Event(), stack.tenant()
    tenant.labels(LABELS)
    with listening() as hung:
        hung.respond = lambda request: release.wait() and Reply()
        tenant.python(f"""
            from agents.dispatch.connectors import save_connector
            from agents.notifications.channels import save_channel
            for name, url in [("hung", {hung.url!r}), ("app", {listener.url!r})]:
                fields = dict(kind="webhook", options=dict(url=url), secret={SECRET!r})
                save_connector(actor=actor, name=name, **fields)
                save_channel(actor=actor, connector=name, topics=["events"])
        """)
        agent = tenant.api()
        run = agent.post("/runs", json={"user": "u", "metadata": {"chat": 7}}).json()["id"]
        for _ in range(3):
            agent.post(f"/runs/{run}/calls", json={"tool": "calculate"})
        try:
            eventually(lambda: len(listener.requests) == 3 and len(hung.requests) == 1)
        finally:
            release.set()
        eventually(lambda: ids(hung) == ids(listener))
    got = [Event.from_webhook(each.body, each.headers, SECRET) for each in listener.requests]
    assert [vars(event) for event in got] == agent.get("/events").json()["events"]
