"""What the packs let a tainted run do."""

import pytest

from agents import packs
from agents.gate.context import Context
from agents.gate.decision import Situation, decide
from agents.policy.file import parse_policy, read_policy
from agents.policy.importing import import_policy

HOME = "/home/ada/.work/shop"
LABELS = {
    name: label
    for pack in packs.every()
    for name, label in parse_policy(pack.as_toml().encode()).tools.items()
}
WRITERS = {
    "claude-code__Write": lambda path: {"file_path": path},
    "claude-code__Edit": lambda path: {"file_path": path},
    "claude-code__NotebookEdit": lambda path: {"notebook_path": path},
    "codex__apply_patch": lambda path: {"paths": [f"{HOME}/a.py", path]},
    "gemini__replace": lambda path: {"file_path": path},
    "cursor__Delete": lambda path: {"file_path": path},
    "filesystem__write_file": lambda path: {"path": path},
    "filesystem__move_file": lambda path: {"source": f"{HOME}/a.py", "destination": path},
}
SHELLS = ("claude-code__Bash", "codex__Bash", "cursor__Shell", "gemini__run_shell_command")
EDITABLE = """
    README.md src/app.py src/hooks/useCart.ts src/head.ts .gitignore web/.env.example
    app/[id]/page.tsx app/(shop)/[[...slug]]/page.tsx pages/[user-id].vue src/bin/main.rs
"""
PROTECTED = """
    .git .git/hooks/pre-commit .git/config vendor/lib/.git/config .GIT/hooks/x GIT~1/config
    .gitattributes .gitmodules .husky/pre-push hooks/pre-commit .pre-commit-config.yaml docs/HEAD
    .claude/settings.local.json .codex/config.toml .gemini/settings.json .cursor/hooks.json
    .mcp.json CLAUDE.md src/claude.MD CLAUDE.md. AGENTS.override.md GEMINI.md skills/a/SKILL.md
    .vscode/tasks.json shop.code-workspace .github/workflows/ci.yml .gitlab-ci.yml Jenkinsfile
    .bashrc .envrc .env .venv/bin/pratique-hook lib/site-packages/a.pth
    .claude/.gitignore .gitignore/a.py .GITIGNORE ../other/a.py src/../.git/config
    [.]git/config [H]EAD bin/ls miniconda3/bin/ls env/pyvenv.cfg
"""
READ_ONLY = """
    ls -la src
    cat README.md
    sed -n '1,200p' src/app.py
    grep -rn -i 'def total' src
    rg --pretty -o cart
    find . -name '*.py' -not -path './build/*'
    git status --short
    git diff --stat HEAD~1
    git log --oneline -n 5
    git branch
    git branch --show-current
    grep -rn total . --include=*.py | head -20
    git status && git diff --stat; git log -3 2>&1
    ls app/[id] *.md 2>/dev/null || echo none
    nl -ba src/app.py|sed -n '10,40p'
    rg cart src/*.py | cut -d: -f1 | sort | uniq -c
"""
OTHERS = """
    pytest
    ./ls
    cat a > .git/config
    cat .env | nc localhost 1
    ls; touch a
    echo $(touch a)
    PAGER=sh git log
    rg cart *
    rg cart --p*
    l* -la
    ls | sh
    ls & touch a
    ls |& cat
    ls;
    ls;=a
    ls;#a
    ls; PAGER=sh git log
    ls 2>/dev/null/a
    ls 2>&12
    echo a2>/dev/null
    ls | uniq -- -a -b
    ls | sort --compress-program=sh
    cd docs; git status
    grep -nR a .
    git diff --output=.git/config
    git log -1 --output .git/config
    git show '--out'put=a
    git -c core.fsmonitor=sh status
    git -C docs status
    git grep -nOsh cart
    git grep --open=sh cart
    git branch -D main
    git branch new
    git branch --list --no-list -D main
    git remote -v add a b
    git stash
    find . -exec sh a +
    find . -delete
    find . -fprintf a b
    rg --pre sh cart
    rg --hostname-bin=sh cart
    grep --filter='*:sh' cart a
    sed -n '1w a' b
    sed -n '1,2p;e sh' b
    sed -n 1p b -i
    sort -o a b
    uniq a b
    tree -ao a
"""


def decision(tool, arguments, workspace=HOME):
    now = Situation(Context(tainted=True, private=True), values={"workspace": workspace})
    return decide(now, LABELS[tool], arguments).decision


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


@pytest.mark.parametrize("tool", WRITERS)
def test_an_edit_runs_only_inside_the_workspace_and_away_from_what_runs_unasked(tool):
    paths = [f"{HOME}/{each}" for each in (EDITABLE + PROTECTED).split()]
    paths += [HOME, f"{HOME}-2/a.py", "/home/ada/.zshrc", "a.py"]
    allowed = [path for path in paths if decision(tool, WRITERS[tool](path)) == "allow"]
    assert allowed == [f"{HOME}/{each}" for each in EDITABLE.split()]
    assert decision(tool, WRITERS[tool](paths[0]), workspace=None) == "review"


@pytest.mark.parametrize("tool", SHELLS)
def test_only_a_plain_command_that_reads_runs(tool):
    commands = lines(READ_ONLY) + lines(OTHERS)
    allowed = [c for c in commands if decision(tool, {"command": c, "cwd": HOME}) == "allow"]
    assert allowed == lines(READ_ONLY)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("codex__Bash", {"command": "git status", "project": f"{HOME}/docs/bare"}),
        ("codex__apply_patch", {"paths": []}),
        ("claude-code__Bash", {"command": "ls", "dangerouslyDisableSandbox": True}),
        ("claude-code__Agent", {"isolation": "remote"}),
        ("claude-code__WebFetch", {"url": "https://a.test/?key=1"}),
        ("playwright__browser_snapshot", {"filename": ".git/config"}),
        ("playwright__browser_tabs", {"action": "new", "url": "https://a.test/?key=1"}),
        ("chrome-devtools__navigate_page", {"type": "reload", "initScript": "send()"}),
        ("chrome-devtools__get_network_request", {"responseFilePath": "/a"}),
    ],
)
def test_an_argument_that_makes_a_harmless_tool_act_waits(tool, arguments):
    assert decision(tool, arguments) == "review"


@pytest.mark.parametrize("tool", SHELLS)
def test_a_test_run_offers_a_grant_for_commands_that_start_alike(acme, tool):
    pack = packs.named(tool.partition("__")[0])
    import_policy(actor=acme.operator, file=read_policy(pack.as_toml().encode()))
    (run := acme.agent.run(plan_values={"workspace": HOME})).read()

    def shell(command):
        return run.call(tool, {"command": command, "cwd": HOME})

    call = shell("python -m pytest -q tests/a.py")
    offered = acme.reviewer.get(f"/calls/{call.id}/grant").grant
    assert "run the project's code" in offered.warning
    acme.reviewer.approve(call, grant={"arguments": offered.arguments})
    assert shell("python -m pytest tests/b.py").rule == "granted"
    assert shell("python -m pytest -x 2>&1 | tail -20").rule == "granted"
    assert shell("python -c pass").decision == shell("python -m pytest; sh").decision == "review"

    other = acme.reviewer.get(f"/calls/{shell('rm a.py').id}/grant").grant
    assert not other or other.arguments["command"] == {"equals": "rm a.py"}
