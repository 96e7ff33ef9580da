"""A real server whose disk fills up, or whose Redis is down."""

import resource

import httpx
import pytest
from django.db import connection
from django.urls import reverse

from tests.support.processes import descendants
from tests.support.waiting import free_port


def test_the_service_is_not_ready_while_no_file_can_grow(make_stack, eventually):
    if connection.vendor != "sqlite":
        pytest.skip("PostgreSQL writes its own files")
    stack = make_stack(worker=False)
    api = stack.tenant("acme").api()

    def limit_files(size):
        for pid in descendants(stack.server.child.pid):
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def database():
        answer = httpx.get(f"{stack.url}/readyz", trust_env=False)
        return answer.status_code, answer.json()["checks"]["database"]

    assert database() == (200, "ok")
    limit_files(4096)
    assert api.post("/runs", json={"user": "ana"}).is_server_error
    eventually(lambda: database() == (503, "failing"))
    limit_files(resource.RLIM_INFINITY)
    assert database() == (200, "ok")


def test_signing_in_without_redis_is_refused_with_the_cause(client, settings, db):
    cache = {"BACKEND": "django.core.cache.backends.redis.RedisCache"}
    settings.CACHES = {"default": cache | {"LOCATION": f"redis://127.0.0.1:{free_port()}"}}
    answer = client.post(reverse("account_login"), {"login": "ana", "password": "a guess"})
    assert (answer.status_code, answer["Retry-After"]) == (503, "30")
    assert "cannot reach Redis" in answer.text
