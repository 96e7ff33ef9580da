"""Real installs. With --database=postgresql the restored one is on PostgreSQL."""

import gzip
import json

import pytest

from tests.support.dispatch import Team

SECRET = {"PRATIQUE_SECRET_KEY": "the same secret for the old install and the new one"}
SQLITE = {"DATABASE_URL": "", "REDIS_URL": ""}
FILL = """
    import struct
    from agents.models import *
    from agents.identity.tenants import create_tenant
    from memory.models import *
    tenant = create_tenant(slug="acme")
    Person.objects.create(username="kim").user_permissions.add(1)
    Tool.objects.create(tenant=tenant, name="t", definition={"z": 1e22, "a": "\\\\N\\t\\u2028😀"})
    entry = SearchEntry.objects.create(id=7, text="\\\\.\\n", length=1, terms=b"\\0\\xff")
    Posting.objects.create(term=-2**63, entry_id=7, occurrences=1, length=1)
    packed = struct.pack("<3f", 0.1, -1e-9, 3)
    Embedding.objects.create(entry=entry, packed=packed, vector=packed)
"""


@pytest.fixture
def install(make_stack):
    return lambda migrated=True, **env: make_stack(migrated=migrated, serve=False, env=SECRET | env)


def rows(path):
    tables = {}
    for line in gzip.decompress(path.read_bytes()).splitlines():
        entry = json.loads(line.partition(b" ")[2])
        if "table" in entry:
            columns, found = entry["columns"], tables.setdefault(entry["table"], [])
        for row in entry.get("rows", ()):
            found.append(dict(zip(columns, row, strict=True)))
    return tables


def test_every_row_survives_a_move_between_databases(install, tmp_path):
    old, new, first, second = install(**SQLITE), install(), tmp_path / "1", tmp_path / "2"
    old.cli("tenant", "list")
    assert "is empty" in old.cli("backup", first, check=False).stderr
    old.python(FILL)
    old.cli("audit", "export", "--tenant", "acme")
    old.cli("backup", first)
    assert first.stat().st_mode & 0o777 == 0o600

    (cut := tmp_path / "cut").write_bytes(first.read_bytes()[:-4])
    assert "cut short" in new.cli("restore", cut, check=False).stderr
    assert new.python("from agents.models import Tenant; print(Tenant.objects.count())") == "0"

    new.cli("restore", first)
    assert "never overwrites" in new.cli("restore", first, check=False).stderr
    new.cli("backup", second)
    before, after = rows(first), rows(second)
    assert before["memory_embedding"]
    before["agents_tenant"][0]["dispatch_held"] = True
    assert [(name, row) for name in before for row in before[name] if row not in after[name]] == []
    checks = """
        from django.db import DatabaseError
        from agents.audit import chain
        from agents.models import AuditEvent, Tenant
        from memory.models import SearchEntry
        chain.seal_new()
        print(chain.verify(Tenant.objects.get().id).faults)
        print(SearchEntry.objects.create(record_id="n", length=0, terms=b"").id)
        try:
            AuditEvent.objects.update(action="")
        except DatabaseError as error:
            print("append-only" in str(error))
    """
    assert new.python(checks).split() == ["[]", "8", "True"]


@pytest.mark.slow
def test_a_backup_from_an_earlier_schema_is_migrated_forward(install, tmp_path):
    old, new, file = install(migrated=False), install(), tmp_path / "backup"
    old.python("""
        from django.db import connection
        from django.db.migrations.executor import MigrationExecutor
        MigrationExecutor(connection).migrate([("agents", "0001_initial")])
        with connection.cursor() as cursor:
            cursor.execute("INSERT INTO agents_tenant VALUES ('ten_1', 'acme', '2026-01-01 00:00')")
    """)
    old.cli("backup", file)
    assert "memory_record" not in rows(file)
    migrated = "from console.serving.install import is_migrated; print(is_migrated())"
    (cut := tmp_path / "cut").write_bytes(file.read_bytes()[:-4])
    assert "cut short" in new.cli("restore", cut, check=False).stderr
    assert new.python(migrated) == "True"  # the tables that it dropped are back
    assert "acme" in new.cli("restore", file).stdout
    assert (old.python(migrated), new.python(migrated)) == ("False", "True")


def test_a_backup_is_of_one_moment_and_holds_up_no_writer(make_stack, tmp_path):
    stack, file = make_stack(serve=False), tmp_path / "backup"
    stack.tenant("before")
    stack.python(f"""
        import io, threading
        from agents.identity.tenants import create_tenant
        from console.backup.saving import save

        class Interrupted(io.FileIO):
            writer = threading.Thread(target=create_tenant, kwargs=dict(slug="during"))
            def write(self, data):
                if not self.writer.ident:
                    self.writer.start()
                    self.writer.join()
                return super().write(data)

        with Interrupted({str(file)!r}, "w") as file:
            save(file)
        from agents.models import Tenant
        assert Tenant.objects.count() == 2
    """)
    assert [row["slug"] for row in rows(file)["agents_tenant"]] == ["before"]


@pytest.mark.slow
def test_nothing_is_sent_twice_after_restoring_an_old_backup(
    make_stack, install, smtp_server, listener, eventually, tmp_path
):
    old, backup, log = make_stack(worker=False, env=SECRET), tmp_path / "backup", tmp_path / "log"
    team = Team(old, smtp_server, listener)
    tenant = ["--tenant", team.tenant.slug]

    def queue(subject):
        run = team.agent.post("/runs", json={"user": "u"}).json()["id"]
        team.agent.post(f"/runs/{run}/messages", json={"author": "outsider", "text": "Hello"})
        mail = {"to": "lead@example.com", "subject": subject, "body": "Hello"}
        request = {"tool": "mail", "arguments": mail}
        return team.agent.post(f"/runs/{run}/calls", json=request).json()["id"]

    def approve(call):
        verdict = {"verdict": "approve", "version": state(call, "version")}
        return team.reviewer.post(f"/calls/{call}/review", json=verdict).status_code

    def state(call, field="state"):
        return team.agent.get(f"/calls/{call}").json()[field]

    approved, hook = team.approved("mail", subject="approved"), team.approved("hook")
    logged, unlogged, unsent = map(queue, ("logged", "unlogged", "unsent"))
    old.cli("backup", backup)

    old.start_worker()
    approve(logged)
    eventually(lambda: {state(call) for call in (approved, hook, logged)} == {"succeeded"})
    log.write_text(old.cli("audit", "export", *tenant).stdout)
    approve(unlogged)
    eventually(lambda: state(unlogged) == "succeeded")
    old.kill_worker()
    old.kill_server()

    new = install()
    new.port, new.url = old.port, old.url
    new.cli("restore", backup)
    new.start_server()
    new.start_worker()
    assert team.agent.get(f"/calls/{unsent}").status_code == 401

    status = new.cli("reconcile", "replay", log, *tenant).stdout
    assert approve(unsent) == 409
    undecided = {line.split()[0] for line in status.splitlines() if line.endswith("undecided")}
    assert undecided == {unlogged, unsent}
    new.cli("reconcile", "sent", unlogged, *tenant)
    new.cli("reconcile", "unsent", "--rest", *tenant)
    new.cli("reconcile", "finish", "--reason", "Read the mail server's log.", *tenant)

    assert [approve(call) for call in (approved, hook, logged, unlogged)] == [409] * 4
    assert approve(unsent) == 200
    eventually(lambda: state(unsent) == "succeeded")
    subjects = sorted(message["Subject"] for message in smtp_server.messages)
    assert subjects == ["approved", "logged", "unlogged", "unsent"]
    assert len(listener.requests) == 1
    assert "intact" in new.cli("audit", "verify", *tenant).stdout
