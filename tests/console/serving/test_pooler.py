"""Behind a real PgBouncer, Pratique works or refuses to start."""

import os
import shutil
import signal
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import psycopg
import pytest

from tests.support.dispatch import Team, keys
from tests.support.services import Server, Services
from tests.support.waiting import eventually, free_port

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.defpath}:/usr/sbin")
pytestmark = [pytest.mark.slow, pytest.mark.postgresql]


@pytest.fixture
def pooled(make_stack):
    """`pooled(mode, size)` is a stack whose DATABASE_URL leads to a new PgBouncer."""
    assert PGBOUNCER, "pgbouncer is not installed"

    def pooled(mode, size, *, round_robin=0):
        stack, services, port = make_stack(serve=False), Services.current(), free_port()
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        (folder / "users").write_text(f'"postgres" "{services.password}"')
        (folder / "ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={services.postgres_port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_file = users\npool_mode = {mode}\ndefault_pool_size = {size}\n"
            f"server_round_robin = {round_robin}\n"
        )
        user = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
        if user:  # PgBouncer refuses to run as root
            shutil.chown(folder, "nobody")
        server = Server([PGBOUNCER, "-q", "ini"], {"cwd": folder, "env": {}, **user})
        cleanup.callback(server.stop, by=signal.SIGKILL)
        url = stack.env["DATABASE_URL"].replace(f":{services.postgres_port}/", f":{port}/")
        stack.env["DATABASE_URL"] = url

        def answers():
            with suppress(psycopg.OperationalError), psycopg.connect(url):
                return True

        eventually(answers)
        return stack

    with ExitStack() as cleanup:
        yield pooled


@pytest.mark.parametrize(
    ("mode", "size", "round_robin", "line"),
    [
        ("transaction", 1, 0, "serve --port 0"),
        ("transaction", 20, 0, "worker"),
        ("transaction", 2, 1, "check"),
        ("statement", 1, 0, "restore backup"),
    ],
)
def test_a_pool_that_shares_sessions_is_refused(pooled, mode, size, round_robin, line):
    done = pooled(mode, size, round_robin=round_robin).cli(*line.split(), check=False)
    assert (done.returncode, "pool_mode = session" in done.stderr) == (1, True), done.stderr


def test_a_command_needs_only_one_session(pooled):
    pooled("session", 1).cli("tenant", "create", "acme")


def test_a_call_is_sent_through_a_pool_in_session_mode(pooled, smtp_server, listener):
    stack = pooled("session", 30)
    stack.start_server()
    stack.start_worker()
    call = Team(stack, smtp_server, listener).approved("hook")
    eventually(lambda: keys(listener) == {call: 1})
