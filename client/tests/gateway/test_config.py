"""The servers file as people save it, and the command's own refusals."""

import json
import sys

import pytest

from pratique_client.gateway import cli
from pratique_client.gateway.config import ConfigError, ServerConfig, read_config

KEY = "the-agents-key"
NOTES = {"command": "npx", "args": ["-y", "notes", "C:\\Zoë"]}


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("PRATIQUE_KEY", KEY)

    def read(given):
        data = given if isinstance(given, bytes) else json.dumps({"mcpServers": given}).encode()
        (tmp_path / "servers.json").write_bytes(data)
        return read_config(tmp_path / "servers.json", key=KEY)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("top", ["mcpServers", "servers"])
def test_a_file_reads_the_same_however_it_was_saved(read, encoding, top):
    document = {"theme": "dark", top: {"My notes": NOTES, "off": {"disabled": True}}}
    saved = json.dumps(document, indent="\t", ensure_ascii=False).replace("\n", "\r\n")
    assert read(saved.encode(encoding)) == [
        ServerConfig("My notes", "My_notes__", "stdio", **NOTES)
    ]


@pytest.mark.parametrize(
    ("entry", "transport"),
    [
        ({"url": "https://a.test/mcp"}, "http"),
        ({"serverUrl": "https://a.test/sse?team=1"}, "sse"),
        ({"type": "streamable-http", "url": "https://a.test/sse"}, "http"),
        ({"type": "streamableHttp", "httpUrl": "https://a.test/"}, "http"),
        ({"type": "SSE", "url": "https://a.test/"}, "sse"),
    ],
)
def test_each_hosts_way_to_name_a_remote_server_works(read, entry, transport):
    assert read({"a": entry})[0].transport == transport


def test_variables_are_filled_in_and_numbers_become_text(read, monkeypatch):
    monkeypatch.setenv("TOKEN", "t")
    env = {"A": "${TOKEN}", "B": "x${env:TOKEN}", "C": "${NOT_SET:-c}", "D": 80, "E": True}
    [server] = read({"a": {"command": "a", "env": env}})
    assert server.env == {"A": "t", "B": "xt", "C": "c", "D": "80", "E": "true"}


def test_a_field_that_has_no_effect_is_named(read, caplog):
    read({"a": {"command": "a", "disabledTools": ["rm"]}})
    assert "ignores disabledTools" in caplog.text


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (b'{"mcpServers": {\n// mine\n}}', "line 2, column 1.*no comments"),
        (b'{"mcpServers": {"a": {}, "a": {}}}', "'a' appears twice"),
        ('{"mcpServers": {"é": {}}}'.encode("cp1252"), "not UTF-8"),
        (b"[]", "mcpServers"),
        pytest.param(b"[" * 200_000, "nested too deeply", id="deep"),
        pytest.param(b" " * 2**21, "larger than", id="large"),
        ({}, "no enabled server"),
        ({"a": "npx"}, "server 'a': must be an object"),
        ({"a": {}}, "either `command` or `url`"),
        ({"a": {"url": "a.test/mcp"}}, "must start with https://"),
        ({"a": {"command": "a", "type": "http"}}, "`type` must be"),
        ({"a": {"command": "a", "args": "-y b"}}, "`args` must be a list"),
        ({"a": {"command": "a", "disabled": "false"}}, "true or false"),
        ({"a": {"command": "a", "args": ["${input:token}"]}}, "input:token.*lacks"),
        ({"a b": NOTES, "a_b": NOTES}, "'a b' and 'a_b' have the same prefix"),
        ({"a": {"command": "/bin/pratique-mcp"}}, "the gateway itself"),
        ({"a": {"command": "a", "env": {"K": "${PRATIQUE_KEY}"}}}, "Pratique's key"),
        ({"a": {"url": "https://a.test", "headers": {"K": f"Bearer {KEY}"}}}, "Pratique's key"),
    ],
)
def test_an_error_names_its_cause(read, given, cause):
    with pytest.raises(ConfigError, match=cause) as refusal:
        read(given)
    assert KEY not in str(refusal.value)


@pytest.mark.parametrize(
    ("arguments", "key", "cause"),
    [
        (["absent.json"], KEY, "absent.json: No such file"),
        (["servers.json"], "", "set PRATIQUE_KEY"),
        (["servers.json", "--start-clean"], KEY, "needs --conversation"),
        (["servers.json", "--user", ""], KEY, "--user: it is empty"),
    ],
)
def test_the_command_says_why_it_will_not_start(monkeypatch, capsys, arguments, key, cause):
    monkeypatch.setenv("PRATIQUE_URL", "https://pratique.test")
    monkeypatch.setenv("PRATIQUE_KEY", key)
    monkeypatch.setattr(sys, "argv", ["pratique-mcp", *arguments])
    with pytest.raises(SystemExit) as stop:
        cli.main()
    printed = capsys.readouterr()
    assert cause in f"{stop.value.code}{printed.err}"
    assert printed.out == ""
