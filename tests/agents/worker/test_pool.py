import threading

from agents.worker.pool import KeyedThreadPool


def test_the_pool_takes_each_waiting_id_once_and_outlives_an_error():
    gate, done = threading.Event(), []

    def work(id):
        gate.wait()
        done.append(id)
        raise RuntimeError

    pool = KeyedThreadPool(work, width=1)
    for id in "abcbc":
        pool.add("mail", id)
    gate.set()
    pool.join()
    assert done == ["a", "b", "c"]
