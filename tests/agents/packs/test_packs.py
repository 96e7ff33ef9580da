"""What every pack must be, and how it is printed."""

import io

import pytest
from django.core.management import CommandError, call_command

from agents import packs
from agents.models import Tool
from agents.packs.recognising import offers
from agents.policy import checks
from agents.policy.file import parse_policy, read_policy

NAMES = [pack.name for pack in packs.every()]
UNLISTED = {"claude-code", "codex", "cursor", "gemini", "github"}  # no tool list gave digests


def printed(*arguments):
    call_command("labels", "pack", *arguments, stdout=(out := io.StringIO()))
    return out.getvalue()


def labels(name, prefix=None):
    return parse_policy(packs.named(name).as_toml(prefix).encode()).tools


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("prefix", ["", "work__"])
def test_a_pack_imports_cleanly_and_names_only_its_own_tools(name, prefix):
    file = read_policy(printed(name, "--prefix", prefix).encode())
    assert checks.check(file, checks.Surroundings()) == []
    assert list(file.policy.tools) == [prefix + tool for tool in packs.named(name).tools]
    for label in file.policy.tools.values():
        for other in filter(None, (label.sibling, label.preview)):
            assert file.policy.tools[other].sink_risk == "low"
        assert label.per == "user" or not (label.reads or label.writes)
    assert "Model-written" in file.text


@pytest.mark.parametrize("name", sorted(set(NAMES) - UNLISTED))
def test_a_pack_labels_exactly_the_tools_that_its_server_listed(name):
    digests = {tool: label.definitions for tool, label in labels(name, "").items()}
    assert digests == {tool: (digest,) for tool, digest in packs.named(name).digests.items()}


def test_two_copies_of_a_server_share_no_store():
    assert labels("git")["git__git_add"].writes == ("git-index",)
    assert labels("git", "work__")["work__git_commit"].reads == ("work-index",)


def test_the_command_lists_the_packs_and_names_a_mistake():
    assert [line.split()[0] for line in printed().splitlines()[1:]] == NAMES
    with pytest.raises(CommandError, match=r"no pack named '\.\./conditions'. The packs are atl"):
        printed("../conditions")
    with pytest.raises(CommandError, match="prefix: with it, each tool's name"):
        printed("git", "--prefix", "a]\n[b")


def test_an_agent_key_gets_the_same_text(acme):
    assert acme.agent.get("/packs/git", prefix="").toml == printed("git", "--prefix", "")
    acme.agent.get("/packs/nothing", expect=404)


def recognised(names, **digests):
    tools = [Tool(name=name, definition_digest=digests.get(name, "")) for name in names]
    return [(match.pack.name, match.prefix) for match in offers(tools)]


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"fetch"}))
@pytest.mark.parametrize("prefix", ["", "my-server_"])
def test_a_packs_tools_are_taken_for_no_other_pack(name, prefix):
    assert recognised(prefix + tool for tool in packs.named(name).tools) == [(name, prefix)]


def test_a_common_name_is_recognised_only_by_its_usual_prefix_or_its_digest():
    assert recognised(["web_fetch", "read_file", "write_file", "click"]) == []
    assert recognised(["claude-code__Read"]) == [("claude-code", "claude-code__")]
    digest = packs.named("fetch").digests["fetch"]
    assert recognised(["web_fetch"], web_fetch=digest) == [("fetch", "web_")]
