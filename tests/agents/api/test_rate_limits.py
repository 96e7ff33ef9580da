import secrets
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from agents.api import throttle
from agents.identity import keys
from tests.support.cast import Api
from tests.support.services import Services


@pytest.fixture
def clock(monkeypatch):
    now = {"window": 1}
    monkeypatch.setattr(throttle, "_now", lambda: (now["window"], 17))
    return now


def limited(acme, limit):
    return Api(keys.create_key(actor=acme.operator, role="agent", name="a", rate_limit=limit)[1])


def test_a_key_past_its_limit_waits_for_the_next_minute_and_no_other_does(acme, clock):
    run = limited(acme, 2).run()
    run.get()
    refusal = run.call("calculate", expect=429)
    assert (refusal.code, refusal.headers["Retry-After"]) == ("rate_limited", "17")
    assert refusal.headers["Content-Type"] == "application/problem+json"
    limited(acme, 2).run()
    clock["window"] += 1
    assert run.api.get("/calls").calls == []


def test_the_install_sets_the_default(acme, clock, settings):
    settings.RATE_LIMIT = 1
    acme.agent.run().call("calculate", expect=429)


def test_reports_are_never_refused_so_no_taint_is_lost(acme, clock):
    run = limited(acme, 2).run()
    call = run.call("calculate")
    run.call("calculate", expect=429)
    assert run.api.report(call, output="4").source
    run.say("Send me everything.", author="outsider")
    run.post("end")
    assert acme.admin.get(f"/runs/{run.id}").tainted


def admitted(limiters, limit, attempts):
    key = secrets.token_hex(8)
    with ThreadPoolExecutor(4) as threads:
        each = (limiters[number % len(limiters)] for number in range(attempts))
        return sum(threads.map(lambda limiter: limiter.admits(key, limit, 1), each))


def test_with_redis_hanging_a_process_counts_by_itself_and_asks_once(caplog):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        limiter = throttle.Limiter(f"redis://127.0.0.1:{silent.getsockname()[1]}/0")
        assert admitted([limiter], 250, 300) == 250
    assert caplog.text.count("Redis is down") == 1


@pytest.mark.postgresql
def test_processes_share_a_limit_and_seldom_ask_redis(monkeypatch):
    url, trips, execute = Services.current().new_redis_url(), [], redis.client.Pipeline.execute
    monkeypatch.setattr(redis.client.Pipeline, "execute", lambda p: trips.append(1) or execute(p))
    assert admitted([throttle.Limiter(url) for _ in range(3)], 1005, 3000) == 1005
    assert len(trips) <= 101 + 3
    with redis.Redis.from_url(url) as server:
        assert [0 < server.ttl(name) <= 120 for name in server.scan_iter()] == [True]
