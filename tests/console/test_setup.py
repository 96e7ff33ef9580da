"""`pratique setup`, from an empty install to keys that work."""

import io
import json
import shlex

import pytest
from django.core.management import CommandError, call_command

from agents.models import Key, Tenant
from agents.tools import registry
from tests.support.cast import Api

pytestmark = pytest.mark.django_db


def set_up(line):
    output = io.StringIO()
    call_command("setup", *shlex.split(line), stdout=output, stderr=io.StringIO())
    return output.getvalue()


def keys_in(line):
    values = dict(word.split("=", 1) for word in shlex.split(line)[:3])
    return Api(values["PRATIQUE_KEY"]), Api(values["PRATIQUE_APP_KEY"])


def test_an_empty_install_gets_labels_and_keys_with_which_the_user_approves():
    line = set_up("claude-code --user 'Ada L; x'")
    assert shlex.split(line)[3:] == ["pratique-hook", "install", "claude-code", "--user=Ada L; x"]
    agent, app = keys_in(line)
    run = agent.run("Ada L; x")
    run.use("claude-code__Read", {"file_path": "/project/README.md"})
    call = run.call("claude-code__Bash", {"command": "make deploy"})
    assert app.approve(call, user="Ada L; x").state == "approved"


def test_a_second_run_keeps_labels_and_keys_and_parts_the_users(acme):
    ada, _ = keys_in(set_up("claude-code --tenant acme --user ada"))
    acme.label("claude-code__Bash", when_tainted="block")
    run = ada.run("ada")
    kim, kims_app = keys_in(set_up("claude-code --tenant acme --user kim"))
    assert registry.tool_named(acme.tenant.id, "claude-code__Bash").label.when_tainted == "block"
    assert run.get().state == "active"
    kim.get(f"/runs/{run.id}", expect=404)
    kims_app.get("/approvals", user="ada", expect=404)


def test_an_mcp_host_gets_the_gateways_entry_and_packs_under_its_servers_names():
    printed = set_up("mcp --user ada --servers /s.json --workspace /work --pack filesystem=files")
    entry = json.loads(printed)["mcpServers"]["pratique"]
    assert entry["args"] == ["/s.json", "--user=ada", "--plan-value", "workspace=/work"]
    assert "files__write_file" in Api(entry["env"]["PRATIQUE_KEY"]).run("ada").tools()


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("codex --pack nope", "no pack named 'nope'"),
        ("codex --user ''", "A user's name is"),
        ("codex --tenant Acme", "A tenant's name is"),
        ("mcp", "--servers FILE"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_nothing_behind(line, error):
    with pytest.raises(CommandError, match=error):
        set_up(line)
    assert not Tenant.objects.exists()
    assert not Key.objects.exists()


def test_it_does_not_choose_among_tenants():
    set_up("codex --tenant a")
    set_up("codex --tenant b")
    with pytest.raises(CommandError, match="Name one with --tenant"):
        set_up("codex")
