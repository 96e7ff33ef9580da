"""Pratique keeps to its own keys on a Redis that other applications and installs use too."""

import json

import httpx
import pytest
import redis
from celery import Celery

from console import environment
from tests.support.dispatch import Team, keys
from tests.support.waiting import eventually

pytestmark = pytest.mark.postgresql  # the run that has Redis


def worker_of(stack):
    return httpx.get(f"{stack.url}/readyz", trust_env=False).json()["worker"]


def test_it_touches_no_key_or_channel_but_its_own(make_stack, broker, smtp_server, listener):
    with Celery(broker=broker.url, set_as_current=False) as shop:
        shop.send_task("shop.charge")
    with redis.Redis.from_url(broker.url) as server:
        theirs = {key: server.dump(key) for key in server.scan_iter()}
        assert b"celery" in theirs
        # The ACL from docs/operators/operating.md. Redis logs whatever they refuse.
        rules = "~pratique:* &pratique:* +@all -@dangerous"
        server.execute_command(f"ACL SETUSER pratique on >password {rules}")
        stack = make_stack(env={"REDIS_URL": broker.url.replace("//", "//pratique:password@")})

        team = Team(stack, smtp_server, listener)
        call = team.approved("hook")
        eventually(lambda: team.states(call) == ["succeeded"] and worker_of(stack) == "ok")
        stack.worker.stop(grace=60)

        assert server.acl_log() == []
        [pulse] = server.scan_iter("*pulse")
        assert json.loads(server.get(pulse))[1] == {}  # and not a pickle, which is code
        assert {key: server.dump(key) for key in theirs} == theirs


@pytest.mark.slow
def test_two_installs_get_only_their_own_messages(make_stack, broker, smtp_server, listener):
    slow = {"REDIS_URL": broker.url, "PRATIQUE_SWEEP_SECONDS": "3600"}  # only a message wakes it
    first, second = make_stack(worker=False, env=slow), make_stack(env={"REDIS_URL": broker.url})
    teams = Team(first, smtp_server, listener), Team(second, smtp_server, listener)
    calls = [team.approved("hook") for team in teams]
    eventually(lambda: calls[1] in keys(listener) and worker_of(second) == "ok")
    assert worker_of(first) == "absent"

    first.start_worker()
    eventually(lambda: keys(listener) == dict.fromkeys(calls, 1))


def test_the_prefix_tells_installs_and_their_restored_copies_apart():
    installs = [("one key", "pratique"), ("another key", "pratique"), ("one key", "copy")]
    assert len({environment.redis_prefix(*install) for install in installs}) == 3
