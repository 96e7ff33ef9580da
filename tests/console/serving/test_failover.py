"""A real PostgreSQL crashes, and is then replaced by a standby that lags."""

import signal
import subprocess
from contextlib import suppress

import psycopg
import pytest

from tests.support.dispatch import Team, keys
from tests.support.services import Server, Services, running_services
from tests.support.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.postgresql]


@pytest.fixture
def services():
    with running_services() as services:
        yield services


def answers(services):
    with suppress(psycopg.OperationalError):
        services.sql("SELECT 1")
        return True


def test_a_promoted_standby_sends_nothing_again(services, make_stack, smtp_server, listener):
    stack, primary = make_stack(serve=False, migrated=False), services.postgres
    services.sql(f"CREATE ROLE plain LOGIN PASSWORD '{services.password}'")
    services.sql(f"ALTER DATABASE {stack.database} OWNER TO plain")
    stack.env["DATABASE_URL"] = stack.env["DATABASE_URL"].replace("//postgres:", "//plain:")
    stack.start_server()
    team = Team(stack, smtp_server, listener)
    tenant, call = ["--tenant", team.tenant.slug], team.approved("hook")

    def start_run():
        return team.agent.post("/runs", json={"user": "u"})

    primary.stop(by=signal.SIGQUIT)
    primary.start()
    eventually(lambda: answers(services))
    assert start_run().status_code == 201

    copy = ["-D", "standby", "-c", "fast", "--no-sync", "-d", services.database_url("postgres")]
    program = primary.command[0].with_name("pg_basebackup")
    subprocess.run([program, *copy], check=True, **primary.options)
    (primary.options["cwd"] / "standby" / "standby.signal").touch()
    stack.start_worker()
    eventually(lambda: team.agent.get(f"/calls/{call}").json()["state"] == "succeeded")
    log = stack.cli("audit", "export", *tenant).stdout

    primary.stop(by=signal.SIGQUIT)
    standby = Server([*primary.command, "-D", "standby"], primary.options)
    try:
        eventually(lambda: answers(services))
        for _ in range(8):  # these connections would outlive the promotion
            assert team.agent.get(f"{stack.url}/readyz").status_code == 503
        services.sql("SELECT pg_promote()")
        eventually(lambda: "Dispatch is held" in stack.log)  # the worker needs no request
        assert "suspended" in start_run().json()["detail"]

        stack.cli("reconcile", "replay", "-", *tenant, input=log)
        stack.cli("reconcile", "finish", "--reason", "The log is whole.", *tenant)
        later = team.approved("hook")
        eventually(lambda: later in keys(listener))
        assert keys(listener) == {call: 1, later: 1}
        assert stack.log.count("Dispatch is held") == 1
    finally:
        stack.cleanup.close()  # it drops its database
        standby.stop(by=signal.SIGQUIT)


def test_a_copy_in_another_database_is_held_until_one_command(make_stack, tmp_path):
    old, services = make_stack(serve=False), Services.current()
    old.cli("tenant", "create", "acme")
    new = make_stack(serve=False, env={"PRATIQUE_HOME": str(old.home)})
    services.sql(f"DROP DATABASE {new.database}")
    services.sql(f"CREATE DATABASE {new.database} TEMPLATE {old.database}")
    assert "Dispatch is held" not in new.cli("backup", tmp_path / "backup").stderr
    status = ["reconcile", "status", "--tenant", "acme"]
    assert "Dispatch is held." in new.cli(*status).stdout
    new.cli("reconcile", "nothing-lost", "--reason", "Copied while the service was stopped.")
    assert "not held" in new.cli(*status).stdout
