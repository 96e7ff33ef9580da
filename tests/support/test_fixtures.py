"""The fixtures themselves, where a fault would make other tests lie or fail at random."""

import asyncio

import pytest
from django.db import DatabaseError, connection

from agents.identity.tenants import create_tenant
from agents.models import AuditEvent, Tenant


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("round", [1, 2])
def test_each_test_starts_empty_and_with_the_audit_guard_in_place(round):
    assert not AuditEvent.objects.exists()
    create_tenant(slug="acme")
    with pytest.raises(DatabaseError, match="append-only"):
        AuditEvent.objects.all().delete()


@pytest.mark.postgresql
@pytest.mark.django_db
def test_the_postgresql_pass_runs_on_postgresql_and_redis(settings):
    assert connection.vendor == "postgresql"
    assert settings.CELERY_BROKER_URL.startswith("redis://")


def test_the_listener_sees_what_a_page_fetches(page, listener):
    page.set_content(f'<img src="{listener.url}/pixel">')
    assert [request.path for request in listener.requests] == ["/pixel"]


def test_asyncio_and_the_orm_work_after_a_browser_test(request):
    request.getfixturevalue("db")
    assert asyncio.run(asyncio.sleep(0, "woke")) == "woke"
    assert Tenant.objects.count() == 0


def test_the_browser_works_again_after_that(page, listener):
    listener.reply(body="<h1>Hello</h1>", headers={"Content-Type": "text/html"})
    page.goto(listener.url)
    assert page.inner_text("h1") == "Hello"


def test_a_stack_runs_code_on_its_own_database(stack):
    tenant = stack.tenant()
    assert tenant.key().startswith("pq_")
    assert tenant.slug in stack.cli("tenant", "list").stdout.split()


def test_tests_never_use_a_real_home(settings):
    assert settings.HOME.name.startswith("pratique-tests-")
