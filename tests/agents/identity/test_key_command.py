from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from agents.models import Agent, Key
from tests.support.cast import Api


def key(line):
    call_command("key", *line.split(), "--tenant=acme", stdout=(out := StringIO()))
    return out.getvalue().strip()


def test_a_narrow_key_is_made_rotated_and_listed(acme):
    old = Api(key("create --role agent --name a --scope render --rate-limit 90 --expires-days 7"))
    new = Api(key(f"rotate {Key.objects.get().id} --grace-hours 0"))
    old.post("/render", 401, markdown="a")
    new.post("/render", 200, markdown="a")
    new.post("/runs", 403, user="u")
    rows = [line.split() for line in key("list").splitlines()[1:]]
    assert [[row[4], *row[-2:]] for row in rows] == [
        [s, "render", "90"] for s in ("expired", "live")
    ]


def test_by_default_the_old_key_outlasts_a_deployment(acme, run):
    key(f"rotate {Key.objects.get().id}")
    assert run.get().state == "active"


def test_a_key_in_its_grace_period_gets_no_short_lived_successor(acme, run):
    old = Key.objects.get()
    key(f"rotate {old.id}")
    with pytest.raises(CommandError, match="rotated already"):
        key(f"rotate {old.id}")
    assert Key.objects.exclude(id=old.id).get().expires_at is None


class Terminal(StringIO):
    def isatty(self):
        return True


def create_helpdesk(*options, stderr):
    line = "create --tenant acme --role agent --name helpdesk"
    call_command("key", *line.split(), *options, stdout=(out := StringIO()), stderr=stderr)
    assert Api(out.getvalue().strip()).actor.name == "helpdesk"
    return Agent.objects.get().writers


@pytest.mark.parametrize(("stdin", "stderr"), [(StringIO, Terminal), (Terminal, StringIO)])
def test_a_script_is_not_asked_who_writes_and_is_told_the_default(acme, monkeypatch, stdin, stderr):
    monkeypatch.setattr("sys.stdin", stdin("outsiders\n"))
    assert create_helpdesk(stderr=(told := stderr())) == "user"
    assert "pass --writers outsiders" in told.getvalue()


def test_a_terminal_is_asked_until_it_answers_and_only_for_a_new_agent(acme, monkeypatch):
    monkeypatch.setattr("sys.stdin", Terminal("\ny\nOutsiders\n"))
    assert create_helpdesk(stderr=(told := Terminal())) == "outsiders"
    assert told.getvalue().count("Type user or outsiders") == 3
    assert create_helpdesk(stderr=Terminal()) == "outsiders"


def test_no_answer_makes_no_key_and_the_option_needs_none(acme, monkeypatch):
    monkeypatch.setattr("sys.stdin", Terminal())
    with pytest.raises(CommandError, match="No answer"):
        create_helpdesk(stderr=Terminal())
    assert not Key.objects.exists()
    assert create_helpdesk("--writers=outsiders", stderr=Terminal()) == "outsiders"


def test_an_app_key_is_bound_to_a_user_and_listed_with_them(acme):
    app = Api(key("create --role app --name laptop --user kim"))
    assert app.get("/approvals", user="kim").calls == []
    assert "laptop, for kim" in key("list")
