import time
from concurrent.futures import ThreadPoolExecutor
from queue import Empty
from unittest import mock

import httpx
import pytest
from kombu import Connection

from console.serving.broker import Transport
from tests.support.waiting import free_port


def channel(folder):
    return Connection(transport=Transport, transport_options={"folder": folder}).channel()


def test_racing_workers_get_each_message_whole_and_once_and_leave_no_file(tmp_path):
    def drain(_):
        reader, got = channel(tmp_path), []
        while not writing.done() or reader._size("q"):
            try:
                got.append(reader._get("q")["n"])
            except Empty:
                time.sleep(0)
        return got

    writer = channel(tmp_path)
    with ThreadPoolExecutor(4) as pool:
        writing = pool.submit(lambda: [writer._put("q", {"n": n}) for n in range(300)])
        received = [n for got in pool.map(drain, range(3)) for n in got]
    assert sorted(received) == list(range(300))
    assert not list(tmp_path.iterdir())


def test_a_backlog_comes_in_order_from_one_reading_of_the_folder(tmp_path):
    broker = channel(tmp_path)
    for n in range(50):
        broker._put("q", {"n": n})
    with mock.patch.object(broker, "_waiting", wraps=broker._waiting) as readings:
        assert [broker._get("q")["n"] for _ in range(50)] == list(range(50))
    assert readings.call_count == 1


def test_a_message_cut_short_does_not_stop_the_worker(tmp_path):
    (tmp_path / "1.q.msg").touch()
    with pytest.raises(Empty):
        channel(tmp_path)._get("q")


def test_without_redis_the_server_is_alive_but_not_ready_and_publishing_gives_up(make_stack):
    stack = make_stack(worker=False, env={"REDIS_URL": f"redis://127.0.0.1:{free_port()}/0"})
    assert httpx.get(f"{stack.url}/healthz").status_code == 200
    ready = httpx.get(f"{stack.url}/readyz")
    assert ready.status_code == 503
    assert ready.json()["checks"] == {"database": "ok", "migrations": "ok", "broker": "failing"}
    outcome = stack.python("""
        from unittest import mock
        from kombu.exceptions import OperationalError
        from agents.tasks import sweep
        with mock.patch("kombu.utils.functional.sleep") as sleep:
            try:
                sweep.delay()
            except OperationalError:
                print("refused after", sleep.call_count, "waits")
    """)
    assert outcome == "refused after 0 waits"
