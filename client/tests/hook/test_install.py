import json
import os
import shlex
import subprocess
import sys

import pytest

from pratique_client.hook.install import main
from pratique_client.hook.install.toml_text import tomllib

FILES = {
    "claude-code": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
    "cursor": ".cursor/hooks.json",
}
BEFORE_TOOL = dict(
    zip(FILES, ["PreToolUse", "PreToolUse", "BeforeTool", "preToolUse"], strict=True)
)
every_host = pytest.mark.parametrize("host", FILES)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setattr(os, "environ", {"HOME": str(home)})
    monkeypatch.setattr(sys, "argv", [str(tmp_path / "Ana's tools" / "pratique-hook")])
    return home


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def handlers(folder, host, event=None):
    entries = json.loads((folder / FILES[host]).read_text())["hooks"][event or BEFORE_TOOL[host]]
    return [handler for entry in entries for handler in entry.get("hooks", [entry])]


@every_host
def test_other_settings_and_hooks_are_kept_and_a_second_install_changes_nothing(home, host):
    theirs = {"command": "lint 'it"}
    entry = theirs if host == "cursor" else {"matcher": "Edit", "hooks": [theirs]}
    old = {"theme": "sépia // */", "hooks": {BEFORE_TOOL[host]: [entry], "Other": []}}
    path = save(home / FILES[host], json.dumps(old, ensure_ascii=False))

    assert main([host]) == 0
    first = files_in(home)
    assert main([host]) == 0

    assert files_in(home) == first
    new = json.loads(path.read_text())
    assert (new["theme"], new["hooks"]["Other"]) == (old["theme"], [])
    kept, added = new["hooks"][BEFORE_TOOL[host]]
    assert (kept, added.get("matcher")) == (entry, None)


@every_host
@pytest.mark.parametrize("program", [None, "exit 1", "kill -9 $$"])
def test_the_command_blocks_with_a_reason_if_the_program_is_gone_or_crashes(
    tmp_path, home, host, program
):
    main([host])
    if program:
        save(tmp_path / sys.argv[0], f"#!/bin/sh\n{program}").chmod(0o700)

    command = handlers(home, host)[0]["command"]
    done = subprocess.run(["/bin/sh", "-c", command], capture_output=True, text=True)

    assert done.returncode == 2
    assert "Blocked by pratique-hook." in done.stderr


def test_cursor_is_told_to_fail_closed(home):
    main(["cursor"])

    assert json.loads((home / FILES["cursor"]).read_text())["version"] == 1
    assert handlers(home, "cursor")[0]["failClosed"] is True


def test_a_missing_program_does_not_keep_the_model_from_stopping(home):
    main(["claude-code"])

    command = handlers(home, "claude-code", "Stop")[0]["command"]
    assert subprocess.run(["/bin/sh", "-c", command], capture_output=True).returncode != 2


def test_a_moved_program_replaces_its_old_entry_and_keeps_its_options(home):
    main(["codex", "--user", "Ana B", "--gateway", "tools"])
    before = (home / ".codex/config.toml").read_text()
    sys.argv[0] = "/opt/pratique-hook"

    assert main(["codex", "--gateway", "tools"]) == 0

    [handler] = handlers(home, "codex")
    assert handler["command"].startswith(
        "/opt/pratique-hook codex --user 'Ana B' --gateway tools |"
    )
    after = (home / ".codex/config.toml").read_text()
    assert after != before
    assert len(after) == len(before)


def test_comments_and_line_ends_are_kept_and_a_byte_order_mark_is_dropped(home):
    head = '// mine\r\n{\r\n\t"a": "//", /* "hooks": { */\r\n\t"hooks": { // none yet }'
    tail = "\r\n\t} // end\r\n}\r\n"
    path = save(home / FILES["gemini"], f"\ufeff{head}{tail}")

    assert main(["gemini"]) == 0

    new = path.read_bytes().decode()
    assert new.startswith(f'{head}\r\n\t\t"BeforeTool": [\r\n\t\t\t{{')
    assert new.endswith(f"]{tail}")
    assert new.count("\n") == new.count("\r\n")


@pytest.mark.parametrize("text", ["", " \n", "{}", '{"hooks": null}', '{"hooks": 1, "hooks": {}}'])
def test_settings_with_no_hooks_get_them(home, text):
    save(home / FILES["claude-code"], text)

    assert main(["claude-code"]) == 0
    assert len(handlers(home, "claude-code")) == 1


def test_a_linked_file_stays_linked_and_keeps_its_mode(home):
    real = save(home / "dotfiles" / "claude.json", "{}")
    real.chmod(0o640)
    (home / ".claude").mkdir()
    (home / FILES["claude-code"]).symlink_to(real)

    main(["claude-code"])

    assert "PreToolUse" in real.read_text()
    assert real.stat().st_mode & 0o777 == 0o640
    assert list(real.parent.iterdir()) == [real]


NARROWED = {"matcher": "Bash", "hooks": [{"command": "pratique-hook codex"}]}


@pytest.mark.parametrize(
    ("host", "file", "content", "cause"),
    [
        ("claude-code", "settings.json", '{\n"a": 1,}', "line 2"),
        ("claude-code", "settings.json", "{} // which Claude Code cannot read", "not valid JSON"),
        ("claude-code", "settings.json", "{}".encode("utf-16"), "not UTF-8"),
        ("claude-code", "settings.json", "[]", "not a JSON object"),
        ("claude-code", "settings.json", '{"disableAllHooks": true}', "disableAllHooks"),
        pytest.param("claude-code", "settings.json", "[" * 100_000, "not valid JSON", id="deep"),
        pytest.param("claude-code", "settings.json", " " * 1_000_001, "larger than", id="large"),
        ("cursor", "hooks.json", '{"hooks": []}', "`hooks` is not a JSON object"),
        ("cursor", "hooks.json", '{"hooks": {"postToolUse": {}}}', "not a list of objects"),
        ("gemini", "settings.json", '{"hooksConfig": {"enabled": false}}', "hooksConfig.enabled"),
        ("gemini", "settings.json", '{"hooksConfig": {"disabled": ["pratique-hook"]}}', "disabled"),
        ("codex", "hooks.json", json.dumps({"hooks": {"PreToolUse": [NARROWED]}}), "matcher"),
        ("codex", "config.toml", "model = ", "not valid TOML"),
        ("codex", "config.toml", 'web_search = "live"', 'web_search = "disabled"'),
        ("codex", "config.toml", "[features]\nhooks = false", "features.hooks = true"),
    ],
)
def test_settings_that_cannot_take_the_hook_are_refused_with_the_cause(
    home, capsys, host, file, content, cause
):
    os.environ |= {"PRATIQUE_URL": "http://127.0.0.1:1", "PRATIQUE_KEY": "k"}
    path = save((home / FILES[host]).with_name(file), content)
    before = files_in(home)

    assert main([host]) == 1

    message = capsys.readouterr().err
    assert str(path) in message
    assert cause in message
    assert files_in(home) == before


@pytest.mark.parametrize(
    "text",
    [
        "[features] # mine\r\napps = false",
        "features.apps = false\n[tui]\n",
        "features = { apps = false }",
        'note = """\n[features]\n"""\n[profiles.a.features]\n[ "features" ]\napps = false\n',
    ],
)
def test_codexs_config_is_extended_however_it_is_written(home, text):
    path = save(home / ".codex/config.toml", f"#:schema config.json\n{text}")

    assert main(["codex"]) == 0

    new = tomllib.loads(path.read_text())
    assert len(new.pop("hooks")["state"]) == 6
    features = {"apps": False, "hooks": True, "unified_exec_tty": False}
    assert new == tomllib.loads(text) | {"web_search": "disabled", "features": features}
    assert path.read_text().startswith("#:schema")


def test_keys_are_saved_for_their_owner_alone_and_outside_the_hosts_settings(home):
    os.environ |= {"PRATIQUE_URL": "http://127.0.0.1:1", "PRATIQUE_KEY": "secret"}
    main(["claude-code"])
    del os.environ["PRATIQUE_KEY"]
    main(["claude-code"])

    saved = home / ".config/pratique/claude-code.env"
    assert [path for path, data in files_in(home).items() if b"secret" in data] == [saved]
    assert saved.stat().st_mode & 0o777 == 0o600
    assert shlex.join(["--env-file", str(saved)]) in handlers(home, "claude-code")[0]["command"]


@every_host
def test_a_projects_install_writes_no_key_and_nothing_outside_the_project(tmp_path, home, host):
    os.environ |= {"PRATIQUE_URL": "http://127.0.0.1:1", "PRATIQUE_KEY": "secret"}
    project = tmp_path / "project"
    assert main([host, "--dir", str(project)]) == 1
    project.mkdir()

    assert main([host, "--dir", str(project)]) == 0

    assert len(handlers(project, host)) == 1
    assert not any(b"secret" in data for data in files_in(project).values())
    assert list(home.iterdir()) == []


def test_a_host_whose_folder_was_moved_is_followed(tmp_path, home):
    os.environ["CLAUDE_CONFIG_DIR"] = str(tmp_path / "other" / ".claude")
    (tmp_path / "other").mkdir()

    main(["claude-code"])

    assert len(handlers(tmp_path / "other", "claude-code")) == 1
    assert list(home.iterdir()) == []
