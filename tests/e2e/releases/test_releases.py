"""What each release stored opens, whole, in this one."""

import gzip
import json
from pathlib import Path

import httpx
import pytest

from tests.e2e.releases.make import ENVIRONMENT, PAGE

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/expected.json"))


def has_all_of(answer, old):
    """Later releases may add fields."""
    if isinstance(old, dict):
        return all(name in answer and has_all_of(answer[name], old[name]) for name in old)
    if isinstance(old, list):
        return len(answer) == len(old) and all(map(has_all_of, answer, old))
    return answer == old


def test_there_is_a_release_to_open():
    assert RELEASES


def as_released(stack, release):
    """Give the stack's database the tables and rows of a release, and migrate no further."""
    stack.python(f"""
        from django.db import transaction
        from console.backup import archive, restoring
        with open({str(release / "backup.gz")!r}, "rb") as file, transaction.atomic():
            backup = archive.Reader(file)
            restoring._load(backup, restoring._create_tables(restoring._migrations(backup)))
    """)


def opened(make_stack, release, kept_as):
    """Start a server on what a release stored. Returns it, a way to ask it, and what to expect."""
    expected = json.loads((release / "expected.json").read_text())
    stack = make_stack(serve=False, migrated=False, env=ENVIRONMENT)
    if kept_as == "backup":
        stack.cli("restore", release / "backup.gz")
        stack.cli("reconcile", "nothing-lost", "--reason", "Nothing ran since.")
    elif kept_as == "postgresql":
        as_released(stack, release)
    else:
        stack.env.pop("DATABASE_URL", None)
        stack.home.mkdir()
        database = gzip.decompress((release / "pratique.sqlite3.gz").read_bytes())
        (stack.home / "pratique.sqlite3").write_bytes(database)
    stack.start_server()

    def ask(role, path, **body):
        response = httpx.request(
            "POST" if body else "GET",
            f"{stack.url}/api/v1{path}",
            json=body or None,
            headers={"Authorization": f"Bearer {expected['keys'][role]}"},
            trust_env=False,
            timeout=30,
        )
        return response.raise_for_status().json()

    return stack, ask, expected


@pytest.mark.parametrize(
    "kept_as",
    [
        "sqlite",
        pytest.param("backup", marks=pytest.mark.slow),
        # PostgreSQL refuses some migrations that SQLite takes, and more in a restore than in place.
        pytest.param("postgresql", marks=pytest.mark.postgresql),
        pytest.param(
            "backup", marks=[pytest.mark.postgresql, pytest.mark.slow], id="backup on postgresql"
        ),
    ],
)
@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_an_install_of_each_release_migrates_and_reads_the_same(make_stack, release, kept_as):
    stack, ask, expected = opened(make_stack, release, kept_as)
    for path, old in expected["answers"].items():
        assert has_all_of(ask("security", path), old), path
    run = f"/runs/{ask('agent', '/runs', user='kim')['id']}"
    recall, search = expected["recall"], expected["search"]
    assert has_all_of(ask("agent", f"{run}/recall", ids=recall["ids"]), recall["answer"])
    found = ask("agent", f"{run}/recall", query=search["query"])["records"]
    assert search["finds"] in [record["id"] for record in found]
    assert ask("agent", f"{run}/restore", snapshot=expected["snapshot"])["state"] == {"step": 3}
    again = {"kind": "retrieval", "items": [{"text": "Anything.", "uri": PAGE}]}
    assert ask("agent", f"{run}/content", **again)["run_state"] == "paused"
    assert stack.cli("labels", "export", "--tenant", "acme").stdout == expected["labels"]
    assert "intact" in stack.cli("audit", "verify").stdout
    assert stack.python("""
        from agents.dispatch.connectors import secret_of
        from agents.models import Connector
        print(secret_of(Connector.objects.get()))
    """).startswith("whsec_")


@pytest.mark.parametrize(
    "kept_as", ["sqlite", pytest.param("postgresql", marks=pytest.mark.postgresql)]
)
def test_conversations_and_stores_keep_their_lineage_and_lose_their_copies(make_stack, kept_as):
    stack, ask, expected = opened(make_stack, RELEASES[0] / "conversations", kept_as)
    ben = expected["ben"]

    def members(case, group):
        found = ask("security", f"/quarantines/{case}/impact/{group}?limit=100")["members"]
        return sorted(each["id"] for each in found)

    def new_run_calls(tool, **links):
        run = f"/runs/{ask('agent', '/runs', user='ben', **links)['id']}"
        return ask("agent", f"{run}/calls", tool=tool)["rule"], ask("agent", run)["tainted"]

    for path, old in expected["answers"].items():
        assert has_all_of(ask("security", path), old), path
    for group, ids in expected["members"].items():
        assert members(expected["case"], group) == ids, group
    count = "from agents.models import Exposure; print(Exposure.objects.count())"
    assert int(stack.python(count)) < 150  # 0.1.0 had 433
    assert new_run_calls("read_drafts") == ("store_quarantined", False)
    assert new_run_calls("read_notes") == ("clean_run", True)
    assert new_run_calls("send", continues=ben["turns"][-1]) == ("tainted_high_risk", True)

    late = ask("agent", f"/calls/{ben['unfinished']}/result", output="Later still.")["source"]
    case = ask("security", "/quarantines", source=late, reason="Poisoned.")["id"]
    assert set(members(case, "exposed")) & set(ben["turns"]) == {ben["turns"][-1]}
    ask("security", "/quarantines", source=ben["pages"][8], reason="Poisoned.")
    states = [ask("agent", f"/runs/{run}")["state"] for run in ben["turns"]]
    assert states == ["active"] * 8 + ["paused"] * 5
    assert ask("agent", f"/runs/{expected['notes_reader']}")["state"] == "paused"
    assert new_run_calls("read_notes") == ("store_quarantined", False)
