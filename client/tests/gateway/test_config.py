"""The servers file as people save it, and the command's own refusals."""

import json
import sys

import pytest

from pratique_client.gateway import cli
from pratique_client.gateway.config import ConfigError, ServerConfig, read_config

KEY, APP_KEY = "the-agents-key", "the-users-key"
NOTES = {"command": "npx", "args": ["-y", "notes", "C:\\Zoë"]}


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("PRATIQUE_KEY", KEY)

    monkeypatch.setenv("PRATIQUE_APP_KEY", APP_KEY)
    monkeypatch.setenv("TOKEN", "t")
    monkeypatch.chdir(tmp_path)

    def read(given, name="servers.json"):
        data = given if isinstance(given, bytes) else json.dumps({"mcpServers": given}).encode()
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return read_config(path, key=KEY, app_key=APP_KEY)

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


@pytest.mark.parametrize(
    ("tools", "offered"),
    [(["read"], ["read"]), ([], []), (["*"], ["read", "write"]), ({"read": {}}, ["read", "write"])],
)
def test_copilots_list_of_tools_counts_and_codexs_table_does_not(read, tools, offered):
    [server] = read({"a": {"type": "local", "command": "a", "tools": tools}})
    assert list(filter(server.offers, ["read", "write"])) == offered


def test_variables_are_filled_in_and_numbers_become_text(read):
    env = {"A": "${TOKEN}", "B": "x${env:TOKEN}", "C": "${NOT_SET:-c}", "D": 80, "E": True}
    [server] = read({"a": {"command": "a", "env": env}})
    assert server.env == {"A": "t", "B": "xt", "C": "c", "D": "80", "E": "true"}


def test_a_field_that_has_no_effect_is_named(read, caplog):
    read({"a": {"command": "a", "autoApprove": ["rm"]}})
    assert "ignores autoApprove" in caplog.text


def test_vs_codes_settings_work_as_they_are(read, tmp_path, monkeypatch):
    monkeypatch.setenv("INPUT_API_KEY", "typed")
    (project := tmp_path / "shop").mkdir()
    (project / ".env").write_text(f'\ufeffexport A="a b"\r\nB=old # note\nPRATIQUE_KEY={KEY}\n')
    settings = b"""{ // mine
      "editor.tabSize": 2, "editor.tabSize": 4,
      "mcp": {"inputs": [{"id": "port", "default": "80"}], /* "servers": {}, */ "servers": {
        "a": {"command": "a", "envFile": "${workspaceFolder}/.env",
          "args": ["${workspaceFolder}${/}x", "${workspaceFolderBasename}", "//b,]", ],
          "env": {"B": "${input:api-key}", "C": "${input:port}", "D": null}},
      }},
    }"""
    [server] = read(settings, "shop/.vscode/settings.json")
    assert (server.args, server.cwd) == ([str(project / "x"), "shop", "//b,]"], str(project))
    assert server.env == {"A": "a b", "B": "typed", "C": "80"}


def test_codexs_file_works_as_it_is(read):
    settings = b"""\xef\xbb\xbfmodel = "m"
    [mcp_servers]
    a = { command = "sh", args = ["-c", "${X}"], env_vars = ["TOKEN"], enabled_tools = ["ls"] }
    off = { command = "b", enabled = false }
    [mcp_servers.c]
    url = "https://a.test/mcp"
    bearer_token_env_var = "TOKEN"
    http_headers = { A = "a" }
    env_http_headers = { B = "TOKEN", C = "NOT_SET" }"""
    local, remote = read(settings, "config.toml")
    assert (local.args, local.env, local.only_tools) == (["-c", "${X}"], {"TOKEN": "t"}, {"ls"})
    assert remote.headers == {"A": "a", "B": "t", "Authorization": "Bearer t"}


def test_the_other_hosts_files_work_as_they_are(read, tmp_path):
    (tmp_path / "token").write_text("t\n")
    plain = {"command": "a", "args": ["t"]}
    local = {"mcpServers": {"a": plain}, "disabledMcpServers": ["b"]}
    documents = {
        "Claude Code": {"mcpServers": {"b": plain}, "projects": {str(tmp_path): local}},
        "Gemini": {"mcpServers": {"a": plain | {"args": ["$TOKEN"]}, "b": plain, "c": plain},
                   "mcp": {"allowed": ["a", "b"], "excluded": ["b"]}},
        "Windsurf": {"mcpServers": {"a": plain | {"args": ["${file:token}"]}}},
        "Zed": {"context_servers": {"a": plain, "b": {"enabled": False}}},
        "older Zed": {"context_servers": {"a": {"command": {"path": "a", "args": ["t"]}}}},
        "Cline": {"mcpServers": {"a": plain | {"transportType": "stdio", "timeout": 60}}},
    }  # fmt: skip
    for host, document in documents.items():
        servers = read(json.dumps(document).encode())
        assert servers == [ServerConfig("a", "a__", "stdio", **plain)], host


def test_a_dollar_that_is_not_the_gateways_to_fill_in_is_left(read):
    args = ["--header", "Authorization:${AUTH}", "$AUTH", "pa$word", "${1}", "${A#b}"]
    args += ["-c", "cd a && run $PWD"]
    [server] = read({"a": {"command": "a", "args": args, "env": {"AUTH": "Bearer $TOKEN"}}})
    assert (server.args, server.env) == (args, {"AUTH": "Bearer t"})


@pytest.mark.parametrize(
    ("fields", "offered"),
    [
        ({"disabledTools": ["rm"]}, ["ls", "cat"]),
        ({"disabled_tools": ["rm"], "enabled_tools": ["rm", "ls"]}, ["ls"]),
        ({"includeTools": ["ls(path)", "rm"], "excludeTools": ["rm"]}, ["ls"]),
        ({"includeTools": []}, []),
    ],
)
def test_a_tool_that_was_turned_off_stays_off(read, fields, offered):
    [server] = read({"a": NOTES | fields})
    assert list(filter(server.offers, ["ls", "cat", "rm"])) == offered


def test_a_bad_entry_costs_only_its_server_and_keeps_its_prefix(read):
    servers = read({"bad": {"command": "a", "args": 1}, "文件": NOTES, "邮件": NOTES})
    assert [bool(each.problem) for each in servers] == [True, False, False]
    assert servers[0].prefix == "bad__"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (b'{"mcpServers": {/*\n*/ mine}}', "line 2, column 4.*double quotes"),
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
        ({"a": NOTES, "b": NOTES | {"prefix": "a__"}}, "'a' and 'b' have the same prefix"),
        ({"a": NOTES | {"env": {"A": "$NOT_SET"}}}, "NOT_SET.*lacks"),
        ({"a": NOTES | {"envFile": "absent"}}, "absent: No such file"),
        ({"a": NOTES | {"excludeTools": "rm"}}, "`excludeTools` must be a list"),
        ({"a": NOTES | {"sandboxEnabled": True}}, "no sandbox"),
        ({"a": NOTES | {"args": ["$PRATIQUE_APP_KEY"]}}, "Pratique's key"),
        ({"a": NOTES | {"env_vars": ["PRATIQUE_APP_KEY"]}}, "Pratique's key"),
        ({"a": NOTES | {"cwd": "${env:PRATIQUE_KEY}"}}, "Pratique's key"),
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
