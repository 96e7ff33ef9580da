import threading

from agents.worker.pool import Lanes


def test_a_lane_takes_each_waiting_id_once_and_outlives_an_error():
    gate, done = threading.Event(), []

    def work(id):
        gate.wait()
        done.append(id)
        raise RuntimeError

    lanes = Lanes(work, width=1)
    for id in "abcbc":
        lanes.add("mail", id)
    gate.set()
    lanes.join()
    assert done == ["a", "b", "c"]
