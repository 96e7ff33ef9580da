"""`pratique labels --url`, and imports that race, against a real server."""

import io
import os
import re
import subprocess

import pytest
from django.core.management import CommandError, call_command

from tests.support.policy import OFFICE
from tests.support.races import post, race

CASES = 'cases = [{ after = ["read_hr_file"], user = "hana@acme.test", tool = "post_to_forum", expect = "allow" }]'  # noqa: E501


@pytest.fixture
def labels(tmp_path, monkeypatch):
    """Runs `labels …` on some files, and returns its output, its notes and its error."""
    monkeypatch.chdir(tmp_path)
    files = {"policy": OFFICE, "cases": CASES, "wrong": "\ufeff[tools.a]\r\nsorce = true"}
    for name, text in files.items():
        (tmp_path / name).write_bytes(text.encode())

    def run(line):
        streams, error = {"stdout": io.StringIO(), "stderr": io.StringIO()}, ""
        try:
            call_command("labels", *line.split(), **streams)
        except CommandError as refusal:
            error = str(refusal)
        return *(each.getvalue() for each in streams.values()), error

    return run


@pytest.mark.django_db
def test_the_output_is_the_same_through_the_api(stack, labels, monkeypatch):
    monkeypatch.setenv("PRATIQUE_KEY", stack.tenant().key("admin"))
    call_command("tenant", "create", "here", stdout=io.StringIO(), stderr=io.StringIO())
    for line, expected in (
        ("import wrong", "See line 2."),
        ("test cases --labels policy", "1 of 1 case failed."),
        ("replay policy", "Would change 1 of 1 plans: reply."),
        ("import policy --if-version 0", "has changed since"),
        ("import policy", "Changed 2 of 2 audiences: hr, staff."),
        ("import policy --dry-run", "Would change 0 of 4 labels."),
        ("test cases", "expected allow, got review (outside_audience)"),
        ("export", "[plans.reply]"),
    ):
        local, remote = (
            [re.sub("since .* UTC", "", text) for text in labels(f"{line} {target}")]
            for target in ("--tenant here", f"--url {stack.url}/")
        )
        assert local == remote
        assert expected in "".join(remote)


def test_a_wrong_key_or_server_is_named(listener, labels, monkeypatch):
    line = f"import policy --url {listener.url}"
    monkeypatch.delenv("PRATIQUE_KEY", raising=False)
    assert "needs an admin's key in PRATIQUE_KEY" in labels(line)[2]
    monkeypatch.setenv("PRATIQUE_KEY", "pq_1\n2")
    assert labels(line)[2] == "PRATIQUE_KEY is not a key."
    monkeypatch.setenv("PRATIQUE_KEY", "pq_1")
    for body in ("<h1>Sign in</h1>", '{"ok": true}'):
        listener.reply(body=body)
        assert "answered 200, and not as Pratique" in labels(line)[2]


def test_a_teams_ci_needs_no_home_and_no_database(stack, tmp_path):
    env = {
        **os.environ,
        "PRATIQUE_KEY": stack.tenant().key("admin"),
        "PRATIQUE_HOME": str(tmp_path / "home"),
        "DATABASE_URL": "mysql://another-project",
        "TMPDIR": str(tmp_path),
    }
    command = [*stack.command, "labels", "import", "-", "--url", stack.url]
    done = subprocess.run(command, env=env, input="[tools.a]", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "Changed 1 of 1 labels: a.\n")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.postgresql
def test_of_racing_imports_from_one_version_only_one_applies(stack):
    admin = stack.tenant().api("admin")
    version = admin.get("/policy").json()["version"]
    files = [f"{OFFICE}uses = {uses}" for uses in range(1, 7)]
    answers = race([post(admin, "/policy", {"toml": f, "if_version": version}) for f in files])
    assert sorted(each.status_code for each in answers) == [200] + [409] * 5
