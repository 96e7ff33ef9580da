import pytest

from agents.gate.outcomes import Outcome
from agents.gate.shell import runs
from agents.limits import COMMAND_CHARS

COMMANDS = [["git", "log"], ["ls"]]


@pytest.mark.parametrize(
    "command",
    [
        "ls",
        " ls\t-l  a\\ b",
        "'git' \"log\" HEAD~1 --format=%h a#b",
        "git log --grep 'a; $(b) | *' \"Done! (\\$5)\"",
    ],
)
def test_a_simple_command_that_starts_with_the_words_holds(command):
    assert runs(COMMANDS, command) is Outcome.HOLDS


@pytest.mark.parametrize("command", ["git", "git logs", "lsof", "git status", "log git"])
def test_another_simple_command_fails(command):
    assert runs(COMMANDS, command) is Outcome.FAILS


@pytest.mark.parametrize(
    "command",
    [
        *("ls; x", "ls && x", "ls | x", "ls &", "ls\nx", "ls\rx", "ls \\\nx", "(ls)", "ls # x"),
        *("ls $(x)", "ls `x`", 'ls "$(x)"', 'ls "`x`"', "ls $X", "ls $'a'", "ls <(x)", "ls !!"),
        *("ls > x", "ls < x", "ls 2>&1", "ls *", "ls ?", "ls [a]", "ls {a,b}", "ls ~", "ls a=~"),
        *(
            "ls =x",
            "X=1 ls",
            "X=1 pwd",
            "ls 'a",
            'ls "a\\"',
            "ls \\",
            "ls\u00a0-l",
            "ls \\' ; x \\'",
        ),
        *("", " ", None, 5, ["ls"], pytest.param("ls " + "a" * COMMAND_CHARS, id="long")),
    ],
)
def test_whatever_a_shell_would_act_on_is_unreadable(command):
    assert runs(COMMANDS, command) is Outcome.UNREADABLE


@pytest.mark.parametrize(
    "command", ["/bin/ls", "LS", "sudo ls", "git -C x log", "sh -c 'x;l\\s'", "git.exe log"]
)
def test_a_command_that_may_lead_to_a_listed_one_is_unreadable(command):
    assert runs(COMMANDS, command) is Outcome.UNREADABLE


@pytest.mark.parametrize(
    ("command", "outcome"),
    [
        ("git log 2>&1|ls a*", Outcome.HOLDS),
        ("pwd | wc", Outcome.FAILS),
        *((each, Outcome.UNREADABLE) for each in ("ls | x", "ls; ls", "ls |", "l? a", "ls || ls")),
    ],
)
def test_syntax_that_is_listed_may_join_listed_commands(command, outcome):
    assert runs([*COMMANDS, ["|"], ["2>&1"], ["*"]], command) is outcome
