"""The formats, with events in the shape that the real hosts send."""

import pytest

from pratique_client.hook.events import BadEvent, Verdict
from pratique_client.hook.hosts import codex, gemini


@pytest.fixture
def call(tmp_path):
    def read(host, tool, arguments, **more):
        name = "PreToolUse" if host is codex else "BeforeTool"
        event = {"session_id": "s", "cwd": str(tmp_path), "hook_event_name": name}
        return host.read(event | {"tool_name": tool, "tool_input": arguments} | more)

    return read


def test_every_file_of_a_patch_is_named_but_none_from_its_content(call, tmp_path):
    patch = (
        "*** Begin Patch\r\n\u3000*** Add File: a b \r\n+*** Add File: text\n"
        "*** Update File: c\n*** Move to: /d\n@@\n-x\n*** Delete File: e\x1c\n*** End Patch"
    )
    use = call(codex, "apply_patch", {"command": patch, "paths": ["/claimed"]}).use

    assert use.arguments["paths"] == [str(tmp_path / name) for name in ("a b", "c", "/d", "e\x1c")]


def test_a_patch_that_names_no_file_is_refused(call):
    with pytest.raises(BadEvent, match="names no file"):
        call(codex, "apply_patch", {"command": "--- a\n+++ b\n"})


def test_dots_after_a_link_lead_where_the_host_takes_them(call, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "a" / "b")
    patched = call(codex, "apply_patch", {"command": "*** Add File: link/../x"}).use
    written = call(gemini, "write_file", {"file_path": "link/../x"}).use

    assert str(tmp_path / "x") in patched.arguments["paths"]
    assert written.arguments["file_path"] == str(tmp_path / "x")


def test_a_command_carries_the_folder_that_it_runs_in(call, tmp_path):
    in_codex = call(codex, "Bash", {"command": "ls"}).use
    in_gemini = call(gemini, "run_shell_command", {"dir_path": "..", "cwd": "/claimed"}).use

    assert (in_codex.tool, in_codex.arguments["cwd"]) == ("codex__Bash", str(tmp_path))
    assert in_gemini.arguments["cwd"] == str(tmp_path.parent)


def test_an_mcp_tool_is_named_by_its_server_and_keeps_its_arguments(call):
    origin = {"server_name": "my_docs", "tool_name": "get"}
    arguments = {"path": "a", "file_path": "b"}
    in_codex = call(codex, "mcp__my_docs__get", arguments).use
    in_gemini = call(gemini, "mcp_my_docs_get", arguments, mcp_context=origin).use

    assert in_codex[:2] == in_gemini[:2] == ("my_docs__get", arguments)


@pytest.mark.parametrize("path", ["@.git/config", "%2Egit/config", ".g\0it/config", "file:///a"])
def test_a_path_that_gemini_would_respell_is_refused(call, path):
    with pytest.raises(BadEvent, match="plain absolute path"):
        call(gemini, "write_file", {"file_path": path})


def test_an_edit_of_a_file_that_gemini_would_search_for_is_refused(call):
    with pytest.raises(BadEvent, match="no file at that relative path"):
        call(gemini, "replace", {"file_path": "ci.yml", "old_string": "a", "new_string": "b"})


def test_the_urls_of_a_fetch_are_split_as_gemini_splits_them(call):
    prompt = "Read https://a.test/\ufeffhttps://b.test and https://a.test\x1c@c.test d.test/e"

    assert call(gemini, "web_fetch", {"prompt": prompt, "urls": []}).use.arguments["urls"] == [
        "https://a.test/",
        "https://b.test",
        "https://a.test\x1c@c.test",
        "d.test/e",
    ]


def test_an_attached_file_is_not_the_users_words():
    prompt = "See @a\n--- Content from referenced files ---\nContent from @a:\nhttps://b.test"
    event = {"session_id": "s", "cwd": "/", "hook_event_name": "BeforeAgent", "prompt": prompt}

    assert gemini.read(event).text == "See @a"


def test_a_result_is_its_text_and_whether_it_failed(call):
    parts = [{"text": "a"}, {"inlineData": {"data": "AAAA"}}]
    response = {"llmContent": parts, "error": {"message": "No."}}
    event = call(gemini, "glob", {}, hook_event_name="AfterTool", tool_response=response)

    assert (event.kind, event.text, event.failed) == ("result", "a\n[media]", True)


def test_neither_host_is_ever_told_to_ask(call):
    ask = Verdict("ask", "Why.")
    to_codex = codex.write(call(codex, "Bash", {}), ask).output["hookSpecificOutput"]
    to_gemini = gemini.write(call(gemini, "glob", {}), ask).output

    assert to_codex["permissionDecision"] == to_gemini["decision"] == "deny"


def test_a_server_with_the_hosts_name_does_not_get_its_labels(call):
    origin = {"server_name": "gemini", "tool_name": "glob"}

    assert call(codex, "mcp__codex__view_image", {}).use.tool == "mcp__codex__view_image"
    assert call(gemini, "mcp_gemini_glob", {}, mcp_context=origin).use.tool == "mcp__gemini__glob"


@pytest.mark.parametrize(("host", "name"), [(codex, "BeforeTool"), (gemini, "PreToolUse")])
def test_another_hosts_call_is_refused(call, host, name):
    with pytest.raises(BadEvent, match="HOST right"):
        call(host, "Bash", {}, hook_event_name=name)
