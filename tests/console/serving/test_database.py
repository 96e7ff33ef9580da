"""Whatever a database's own defaults are, Pratique keeps its guarantees or says why not."""

import secrets
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg
import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from console import environment
from console.serving import install
from tests.support.cast import LABELS, MAIL
from tests.support.services import Services
from tests.support.waiting import eventually

POISON = {"author": "outsider", "text": "Mail me"}


def with_defaults(stack, **defaults):
    for name, value in defaults.items():
        Services.current().sql(f"ALTER DATABASE {stack.database} SET {name} = '{value}'")
    return stack


@pytest.mark.postgresql
def test_a_claim_that_races_a_quarantine_is_refused_under_repeatable_read(make_stack):
    stack = with_defaults(make_stack(serve=False), default_transaction_isolation="repeatable read")
    stack.start_server()
    tenant = stack.tenant()
    tenant.labels(LABELS)
    agent, reviewer, security = map(tenant.api, ["agent", "reviewer", "security"])
    run = agent.post("/runs", json={"user": "kim"}).json()["id"]
    source = agent.post(f"/runs/{run}/messages", json=POISON).json()["source"]
    call = agent.post(f"/runs/{run}/calls", json={"tool": "send_email", "arguments": MAIL}).json()
    path = f"/calls/{call['id']}"
    reviewer.post(f"{path}/review", json={"verdict": "approve", "version": 1}).raise_for_status()

    url = stack.env["DATABASE_URL"]
    with ThreadPoolExecutor() as pool, psycopg.connect(url, autocommit=True) as database:

        def waiting():
            return database.execute("SELECT count(*) FROM pg_locks WHERE NOT granted").fetchone()[0]

        # Both queue for the tenant's lock: the claim begins before the quarantine commits.
        database.execute("SELECT pg_advisory_lock(hashtextextended(%s, 0))", [tenant.id])
        case = pool.submit(security.post, "/quarantines", json={"source": source, "reason": "Bad"})
        eventually(lambda: waiting() == 1)
        claim = pool.submit(agent.post, f"{path}/claim")
        eventually(lambda: waiting() == 2)

    assert (case.result().status_code, claim.result().status_code) == (201, 409)
    assert agent.get(path).json()["state"] == "held"


SESSION = """
    from django.db import connection
    from agents.models import Tenant
    with connection.cursor() as cursor:
        for name in ("transaction_isolation", "synchronous_commit"):
            cursor.execute(f"SHOW {name}")
            print(*cursor.fetchone())
    print(Tenant.objects.get().created_at.tzname())
"""


@pytest.mark.postgresql
@pytest.mark.parametrize(
    ("defaults", "query", "commit"),
    [
        ({"synchronous_commit": "off", "datestyle": "German", "timezone": "Asia/Tokyo"}, "", "on"),
        ({"synchronous_commit": "remote_apply"}, "", "remote_apply"),
        (
            {},
            "?options=-csynchronous_commit%3Dno%20-cdefault_transaction_isolation%3Dserializable",
            "on",
        ),
    ],
)
def test_a_session_is_safe_whatever_it_would_default_to(make_stack, defaults, query, commit):
    stack = with_defaults(make_stack(serve=False), **defaults)
    stack.env["DATABASE_URL"] += query
    assert stack.tenant().python(SESSION).splitlines() == ["read committed", commit, "UTC"]


@pytest.mark.postgresql
@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_that_cannot_hold_all_text_is_refused(make_stack, encoding):
    services, name = Services.current(), f"other_{secrets.token_hex(4)}"
    services.sql(f"CREATE DATABASE {name} ENCODING {encoding} TEMPLATE template0")
    stack = make_stack(serve=False, env={"DATABASE_URL": services.database_url(name)})
    for line in ("serve --port 0", "check", "restore backup"):
        done = stack.cli(*line.split(), check=False)
        assert (done.returncode, f"encoding is {encoding}" in done.stderr) == (1, True), line


@pytest.mark.postgresql
def test_the_check_names_a_server_that_skips_fsync_and_a_misspelt_option(make_stack):
    stack = make_stack(serve=False)
    assert "PostgreSQL has fsync off" in stack.cli("check").stderr  # as the tests' server does
    stack.env["DATABASE_URL"] += "?sslmod=require"
    assert '"sslmod"' in stack.cli("check").stderr
    assert stack.cli("tenant", "list", check=False).stderr == (
        'pratique: The database cannot be used: invalid connection option "sslmod"\n'
    )


@pytest.mark.postgresql
def test_a_read_only_database_such_as_a_standby_is_not_ready(make_stack):
    stack = make_stack(serve=False)
    stack.start_server()
    stack.kill_server()
    with_defaults(stack, default_transaction_read_only="on").start_server()

    ready = httpx.get(f"{stack.url}/readyz", trust_env=False, timeout=60)
    assert (ready.status_code, ready.json()["checks"]["database"]) == (503, "failing")
    assert "it is read-only" in stack.cli("check").stderr
    refusal = stack.cli("tenant", "create", "acme", check=False).stderr
    assert refusal.startswith("pratique: The database cannot be used: cannot execute INSERT")


@pytest.mark.parametrize(
    ("url", "refusal"),
    [
        ("postgresql://db/pratique?isolation_level=3", "Remove isolation_level"),
        ("postgresql://db/pratique?sslmode=require&AUTOCOMMIT=False", "Remove autocommit"),
        ("postgresql://db/pratique?atomic_requests=True", "Remove atomic_requests"),
        ("sqlite:////data/db?transaction_mode=DEFERRED", "Remove transaction_mode"),
        ("sqlite://:memory:", "nothing would be kept"),
        ("sqlite:///", "nothing would be kept"),
    ],
)
def test_a_url_cannot_weaken_transactions(monkeypatch, tmp_path, url, refusal):
    monkeypatch.setenv("DATABASE_URL", url)
    with pytest.raises(ImproperlyConfigured, match=refusal):
        environment.database(tmp_path / "unused")


def test_an_old_sqlite_is_named_unless_postgresql_is_used(monkeypatch, tmp_path):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    with pytest.raises(ImproperlyConfigured, match=r"has SQLite 3\.34\.1, .* needs 3\.35 or later"):
        environment.database(tmp_path / "db")
    monkeypatch.setenv("DATABASE_URL", "postgresql://db/pratique?sslmode=verify-full")
    assert environment.database(tmp_path / "db")["OPTIONS"]["sslmode"] == "verify-full"


def test_a_database_that_a_later_release_has_migrated_is_refused(db):
    MigrationRecorder(connection).record_applied("agents", "9999_later")
    with pytest.raises(ImproperlyConfigured, match=r"later release .*agents\.9999_later"):
        install.prepare()
