"""Previews through the gateway, on the makers' own filesystem and git servers."""

import subprocess

from support import server
from support.mcp_host import BIN, standing, text

FILESYSTEM = server.ROOT / "client/tests/node_modules/.bin/mcp-server-filesystem"
LABELS = """
[tools]
files__read_text_file = { source = true, sink_risk = "low" }
files__write_file = { source = false, preview = "files__read_text_file" }
git__git_diff_staged = { source = true, sink_risk = "low" }
git__git_commit = { source = false, preview = "git__git_diff_staged", approver = "either" }
"""


def test_a_queued_write_overwrites_only_what_its_approver_saw(world, gateway):
    def write(content, path=None, **more):
        arguments = {"path": str(path or note), "content": content, **more}
        return standing(host.call_tool("files__write_file", arguments))

    def approve(call, **more):
        world.review(world.reviewer.get(f"/calls/{call['id']}").json(), **more)
        return host.final_status(call)

    world.labels(LABELS)
    (folder := world.folder / "notes").mkdir()
    note = folder / "a.txt"
    with gateway(servers={"files": {"command": str(FILESYSTEM), "args": [str(folder)]}}) as host:
        approve(write("New."))
        assert note.read_text() == "New."

        stale = write("Stale.")
        note.write_text("By hand.")
        assert "Read it again" in text(approve(stale))
        assert note.read_text() == "By hand."

        note.write_text("First line.\nSecond.")
        blinkered = write("Blinkered.", head=1)  # only the preview's tool takes `head`
        note.write_text("First line.\nBy hand.")
        assert standing(approve(blinkered))["rule"] == "content_changed"

        older, newer = write("Older."), write("Newer.")
        approve(newer)
        assert standing(approve(older))["state"] == "denied"
        assert note.read_text() == "Newer."

        moved = write("Moved.", folder / "b.txt")
        answer = approve(moved, arguments={"path": str(note), "content": "Moved."})
        assert (standing(answer)["rule"], note.read_text()) == ("preview_unseen", "Newer.")
        approve(moved)
        assert note.read_text() == "Moved."

        assert write("A folder.", folder)["rule"] == "preview_failed"
        assert write("Outside.", world.folder / "no such file")["rule"] == "preview_failed"
        note.write_text("é" * 2_000_000)
        assert write("Huge.")["rule"] == "preview_too_large"


def test_a_commits_approver_is_shown_its_diff(world, gateway):
    def git(*arguments):
        settings = ["-c", "user.name=Ada", "-c", "user.email=ada@acme.test"]
        subprocess.run(["git", "-C", repository, *settings, *arguments], check=True)

    world.labels(LABELS)
    (repository := world.folder / "repository").mkdir()
    git("init", "-q")
    git("commit", "-q", "--allow-empty", "-m", "Start")
    (repository / "a.txt").write_text("A new line.\n")
    git("add", "a.txt")
    with gateway(
        "--user", "ada", servers={"git": {"command": str(BIN / "mcp-server-git")}}
    ) as host:
        host.call_tool("git__git_commit", {"repo_path": str(repository), "message": "Add a"})
    [call] = world.api("app").get("/approvals", params={"user": "ada"}).json()["calls"]
    assert "+A new line." in call["content"]["preview"]
