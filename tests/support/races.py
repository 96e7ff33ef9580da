"""Requests that are sent at the same moment."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from django.db import connection


def race(jobs):
    line = threading.Barrier(len(jobs))

    def go(job):
        line.wait()
        return job()

    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(go, jobs))


def post(api, path, body=None, **options):
    return partial(api.post, path, json=body or {}, **options)


def start(harness, **links):
    return harness.post("/runs", json={"user": "kim", **links}).json()["id"]


def statuses(responses):
    return Counter(response.status_code for response in responses)


def at_once(*jobs):
    line = threading.Barrier(len(jobs))

    def go(job):
        line.wait()
        try:
            return job()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(go, jobs))
