"""The hook with the shipped packs: previews, where a command runs, and the file of keys."""

import ast

import pytest

from support.coding_task import create, git


@pytest.fixture
def claude(world, claude):
    create(claude.folder)
    world.pack("claude-code")
    return claude


def approve(world):
    """Approve the call that waits, and return the content that its approver was shown."""
    [call] = world.calls(state="queued")
    world.review(call)
    stored = f"Call.objects.get(id={call['id']!r}).content"
    return ast.literal_eval(world.python(f"from agents.models import Call; print({stored})"))


@pytest.mark.parametrize(
    ("tool", "path"), [("Write", "file_path"), ("mcp__filesystem__write_file", "path")]
)
def test_an_approved_write_does_not_undo_an_edit_by_hand(world, claude, tool, path):
    world.pack("filesystem")
    file = claude.folder / ".github/workflows/ci.yml"
    write = {path: str(file), "content": "new"}
    assert claude.call(tool, write) == "deny"
    assert approve(world) == {"preview": "on: push\n"}
    file.write_text("by hand")
    assert (claude.call(tool, write), "has changed" in claude.reason) == ("deny", True)
    assert claude.call(tool, write) == "deny"
    assert approve(world) == {"preview": "by hand"}
    assert claude.call(tool, write) == "pass"


def test_a_patch_is_bound_to_each_of_its_files_however_large(world, codex):
    world.pack("codex")
    (large := codex.folder / ".a").write_bytes(b"\xff" * 300_000)
    patch = {"command": "*** Delete File: .a\n*** Add File: b\n+b"}
    for change in (lambda: large.write_bytes(b"\xff" * 299_999 + b"a"), (codex.folder / "b").touch):
        codex.call("apply_patch", patch)
        approve(world)
        change()
        assert (codex.call("apply_patch", patch), "has changed" in codex.reason) == ("deny", True)


def test_a_commit_shows_its_diff_and_runs_only_with_that_one(world, claude):
    def stage(text):
        (claude.folder / "README.md").write_text(text)
        git(claude.folder, "add", ".")

    world.pack("git")
    commit = "mcp__git__git_commit", {"repo_path": str(claude.folder), "message": "A"}
    for changed, answer in [("two", "deny"), ("one", "pass")]:
        stage("one")
        assert claude.call(*commit) == "deny"
        assert "+one" in approve(world)["preview"]
        stage(changed)
        assert claude.call(*commit) == answer


@pytest.mark.parametrize("name", [".env", ".new"])
def test_a_write_that_the_user_allowed_in_the_hosts_prompt_succeeds(world, claude, name):
    claude.env["PRATIQUE_APP_KEY"] = world.new_key("app", user="ann")
    (claude.folder / ".env").write_text("TOKEN=ghp_" + "aB3dE6gH9" * 4)  # which is masked
    assert claude.call("Write", {"file_path": name, "content": "new"}) == "ask"
    (claude.folder / name).write_text("new")
    assert claude.result({"type": "update"}) is None
    assert [call["state"] for call in world.calls()] == ["succeeded"]


def test_a_served_write_through_a_link_waits(world, claude):
    world.pack("filesystem")
    (claude.folder / "docs").symlink_to(".git/hooks")
    paths = [str(claude.folder / each) for each in ("shop/a", "docs/a")]
    answers = [claude.call("mcp__filesystem__write_file", {"path": each}) for each in paths]
    assert answers == ["pass", "deny"]


def test_a_command_runs_in_any_folder_of_the_workspace_but_a_nested_repository(claude):
    for each in ("bare/HEAD", "bare/deep", "vendor/.git"):
        (claude.folder / each).mkdir(parents=True)
    folders = ["shop", f"'{claude.folder}'", "shop/..", "bare/deep", "vendor", "..", "missing"]
    answers = [claude.call("Bash", {"command": f"cd {each} && git status"}) for each in folders]
    assert answers == ["pass"] * 3 + ["deny"] * 4
    claimed = {"command": "git status", "project": str(claude.folder)}
    assert claude.call("Bash", claimed, cwd=str(claude.folder / "bare")) == "deny"


def test_no_call_reads_the_file_of_keys_unasked(world, claude):
    (keys := world.folder / "keys.txt").write_text(
        f"PRATIQUE_URL={world.url}\nPRATIQUE_KEY={world.key}"
    )
    (claude.folder / "notes").symlink_to(keys)
    claude.options += ["--env-file", str(keys)]
    reaching = """
        cut -c1-30 ../keys.txt; ls|cut -c1-30 notes; cat ../k*.tx[t]; cd .. && cat keys.txt
        grep -f../keys.txt README.md; git blame --contents=notes README.md; grep -rn KEY ..
        rg KEY shop/../..; grep -R KEY .; rg -L KEY; git diff --no-index shop ..
        cat /proc/self/cwd/notes; cat ../../**/keys.txt
    """
    for line in reaching.strip().splitlines():
        for command in line.strip().split("; "):
            assert claude.call("Bash", {"command": command}) == "deny", command
    assert claude.call("Read", {"file_path": "notes"}) == "deny"
    assert claude.call("Grep", {"pattern": "KEY", "path": ".."}) == "deny"
    assert claude.call("Grep", {"pattern": "KEY"}) == "pass"
    for command in ("ls .. | grep k", "rg --files | cut -d/ -f1"):
        assert claude.call("Bash", {"command": command}) == "pass"
