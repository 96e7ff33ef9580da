import io
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.management import CommandError, call_command

from agents.identity.keys import live_key
from agents.identity.members import invited_member
from agents.models import AuditEvent, Key, Member, Person
from console.serving.install import create_first_login


@pytest.fixture
def run(db):
    def run(line):
        output = io.StringIO()
        call_command(*line.split(), stdout=output, stderr=io.StringIO())
        return output.getvalue()

    run("tenant create harbour")
    return run


@pytest.mark.slow
def test_commands_that_start_at_once_on_an_empty_home_all_work(make_stack):
    stack = make_stack(serve=False, migrated=False)
    with ThreadPoolExecutor() as pool:
        done = list(pool.map(lambda name: stack.cli("tenant", "create", name), "ab"))
    assert [each.stderr for each in done] == ["", ""]
    assert stack.cli("tenant", "list").stdout == "a\nb\n"


def test_a_refusal_is_one_line_and_status_1(stack):
    done = stack.cli("key", "list", "--tenant", "nobody", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert re.fullmatch(r"pratique: There is no tenant 'nobody'.*\n", done.stderr)


@pytest.mark.slow
def test_a_reader_that_leaves_early_gets_no_traceback(make_stack):
    stack, (reader, writer) = make_stack(serve=False), os.pipe()
    os.close(reader)
    command = [*stack.command, "tenant", "create", "a"]
    with os.fdopen(writer) as pipe:
        done = subprocess.run(command, env=stack.env, stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_key_is_printed_alone_and_works_until_it_is_revoked(run):
    output = run("key create --tenant harbour --role agent --name scout")
    assert re.fullmatch(r"pq_\w+\n", output)
    secret, key = output.strip(), Key.objects.get()
    assert live_key(secret).holder.name == "scout"
    listing = run("key list --tenant harbour")
    assert key.id in listing
    assert secret not in listing
    run("tenant create other")
    with pytest.raises(CommandError, match="No such key"):
        run(f"key revoke {key.id} --tenant other")
    with pytest.raises(CommandError, match="Give the key's id"):
        run(f"key revoke {secret} --tenant harbour")
    run(f"key revoke {key.id} --tenant harbour")
    assert live_key(secret) is None


def test_exported_labels_import_without_a_change(run, tmp_path):
    file = tmp_path / "labels.toml"
    file.write_text('[tools.fetch]\nsink_risk = "low"\nurl_arguments = ["url"]\n')
    assert run(f"labels import {file} --tenant harbour") == "Changed 1 of 1 labels: fetch.\n"
    file.write_text(run("labels export --tenant harbour"))
    assert run(f"labels import {file} --tenant harbour") == "Changed 0 of 1 labels.\n"


def test_a_file_with_one_bad_label_changes_nothing(run, tmp_path):
    file = tmp_path / "labels.toml"
    file.write_text("[tools.fetch]\nsource = true\n[tools.send]\nsource = 3\n")
    with pytest.raises(CommandError, match="Tool send, field source"):
        run(f"labels import {file} --tenant harbour")
    assert "fetch" not in run("labels export --tenant harbour")


def test_an_invitation_is_a_link_for_a_member_with_those_roles(run, settings):
    link = run("person invite --tenant harbour --name Ana --role admin --role reviewer").strip()
    member = invited_member(link.removeprefix(f"{settings.PUBLIC_URL}/join/"))
    assert (member.name, member.roles) == ("Ana", ["reviewer", "admin"])
    assert "reviewer,admin" in run("person list --tenant harbour")


def test_the_first_login_joins_the_tenants_that_exist(run):
    run("key create --tenant harbour --role admin --name admin")
    assert create_first_login().username == "admin"
    member = Member.objects.get()
    assert (member.tenant.slug, member.person.username) == ("harbour", "admin")
    assert member.roles == ["reviewer", "admin", "security"]
    assert create_first_login() is None


def test_a_reset_replaces_the_password_and_is_audited(run):
    old = create_first_login().password
    new = run("person reset-password admin").strip()
    person = Person.objects.get()
    assert person.check_password(new)
    assert not person.check_password(old)
    assert AuditEvent.objects.filter(action="member.password_reset").exists()
