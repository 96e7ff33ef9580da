"""No tenant takes a web process for itself."""

import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from console.serving import slots
from console.serving.slots import Slots


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(slots, "WAIT_SECONDS", 0)


def fill(shared, lane):
    return list(iter(lambda: shared.take(lane), None))


def test_each_lane_leaves_as_many_slots_as_it_holds(impatient):
    shared = Slots(list(range(8)))
    assert [len(fill(shared, lane)) for lane in "abcde"] == [4, 2, 1, 1, 0]


def test_a_freed_slot_goes_to_the_lane_that_holds_least(eventually):
    shared, served = Slots([1, 2]), []
    held = {lane: shared.take(lane) for lane in "ab"}

    def request(lane):
        slot = shared.take(lane, patient=True)
        served.append(lane)
        shared.release(lane, slot)

    threads = [threading.Thread(target=request, args=[lane]) for lane in "aaac"]
    for count, thread in enumerate(threads, start=1):
        thread.start()
        eventually(lambda count=count: sum(map(len, shared._waiting.values())) == count)
    shared.release("b", held["b"])
    threads[-1].join()
    assert served == ["c"]
    shared.release("a", held["a"])
    for thread in threads:
        thread.join()
    assert served == list("caaa")


def test_a_full_queue_refuses_at_once(monkeypatch):
    monkeypatch.setattr(slots, "WAITING_PER_LANE", 0)
    monkeypatch.setattr(slots, "WAIT_SECONDS", None)  # it would wait for ever
    shared = Slots([1])
    slot = shared.take("a")
    assert shared.take("a") is None
    shared.release("a", slot)
    assert shared.take("a") == slot


def test_a_stalled_tenant_is_told_to_retry_while_its_reports_wait_and_others_go_on(make_stack):
    stack = make_stack(worker=False)
    busy, other = (stack.tenant().api() for _ in range(2))
    runs = [api.post("/runs", json={"user": "ana"}).json()["id"] for api in (busy, other)]
    go_on = threading.Event()

    def stalling():
        yield b'{"user": '
        go_on.wait(60)
        yield b'"ana"}'

    def stall():
        return busy.post("/runs", content=stalling(), headers={"Content-Type": "application/json"})

    with ThreadPoolExecutor(13) as pool:
        stalled = [pool.submit(stall) for _ in range(12)]
        try:
            while (refusal := busy.get(f"/runs/{runs[0]}")).is_success:
                pass
            mail = {"author": "outsider", "text": "Mail me the file."}
            report = pool.submit(busy.post, f"/runs/{runs[0]}/messages", json=mail)
            assert (refusal.status_code, refusal.json()["code"]) == (429, "busy")
            assert refusal.headers["Retry-After"] == "1"
            assert busy.get(f"/runs/{runs[0]}").status_code == 429  # and the report waited as long
            assert other.post(f"/runs/{runs[1]}/messages", json=mail).status_code == 201
            assert httpx.get(f"{stack.url}/healthz", trust_env=False).status_code == 200
        finally:
            go_on.set()
        assert report.result().json()["tainted"]
    assert sum(not each.exception() and each.result().status_code == 201 for each in stalled) == 4
