import logging
import sys

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.core.management.base import SystemCheckError
from django.db import connection

from console import environment
from console.checks import configuration
from console.monitoring.logs import Formatter
from tests.support.waiting import free_port


def test_a_value_comes_from_a_file_without_its_line_end(monkeypatch, tmp_path):
    (tmp_path / "url").write_bytes(b"redis://cache/0\r\n")
    monkeypatch.setenv("REDIS_URL_FILE", str(tmp_path / "url"))
    assert environment.redis_url() == "redis://cache/0"


@pytest.mark.parametrize(
    ("name", "value", "read"),
    [
        ("PRATIQUE_URL", "example.com", environment.public_url),
        ("PRATIQUE_URL", "https://example.com/console", environment.public_url),
        ("PRATIQUE_URL", "https://example.com:x", environment.public_url),
        ("DATABASE_URL", "mysql://me:hunter2@db/x", environment.database),
        ("DATABASE_URL_FILE", "/no/such/file", environment.database),
        ("REDIS_URL", "amqp://me:hunter2@mq", lambda _: environment.redis_url()),
        ("PRATIQUE_X", "nan", lambda _: environment.seconds("PRATIQUE_X", 5)),
    ],
)
def test_a_bad_value_is_named_but_its_password_is_not(monkeypatch, tmp_path, name, value, read):
    monkeypatch.setenv(name, value)
    with pytest.raises(ImproperlyConfigured, match=name) as raised:
        read(tmp_path / "absent")
    assert "hunter2" not in str(raised.value)


def test_each_install_makes_its_own_secret_and_keeps_it(tmp_path):
    first = environment.secret_key(tmp_path / "a")
    assert first == environment.secret_key(tmp_path / "a") != environment.secret_key(tmp_path / "b")


def test_the_checks_name_a_weak_secret_an_open_one_and_plain_http(settings, tmp_path):
    assert list(configuration()) == []
    settings.SECRET_KEY, settings.HOME = "short", tmp_path
    settings.PUBLIC_URL = "http://pratique.example.com"
    (tmp_path / "secret").touch()
    (tmp_path / "secret").chmod(0o644)
    assert [each.id[-4:] for each in configuration()] == ["E001", "E002", "W001"]


def test_an_https_address_passes_djangos_deployment_checks(make_stack):
    stack = make_stack(serve=False, env={"PRATIQUE_URL": "https://pratique.example.com"})
    done = stack.cli("check", "--deploy", "--tag", "security", "--fail-level", "WARNING")
    assert "no issues" in done.stdout


def test_the_deployment_checks_name_the_variable_behind_djangos_warnings():
    with pytest.raises(SystemCheckError, match="PRATIQUE_URL is not an https address"):
        call_command("check", "--deploy", "--tag", "security", "--fail-level", "WARNING")


@pytest.mark.django_db
def test_the_database_is_set_up_to_survive_a_power_cut(settings):
    questions = {"PRAGMA journal_mode": "wal", "PRAGMA synchronous": 2}
    if connection.vendor == "postgresql":
        questions = {"SHOW synchronous_commit": "on"}
    with connection.cursor() as cursor:
        for question, answer in questions.items():
            cursor.execute(question)
            assert cursor.fetchone() == (answer,)


def test_a_logged_failure_shows_where_it_was_but_not_the_text_it_quoted():
    mail = "Dear " + "Ana"
    try:
        int(mail)
    except ValueError:
        record = logging.makeLogRecord({"name": "any", "msg": "Failed", "exc_info": sys.exc_info()})
    line = Formatter().format(record)
    assert "int(mail)\nValueError" in line.replace("    ^^^^^^^^^\n", "")
    assert mail not in line


@pytest.mark.parametrize("name", ["CELERY_BROKER_URL", "CELERY_BROKER_READ_URL"])
def test_another_applications_celery_settings_are_refused(monkeypatch, name):
    monkeypatch.setenv(name, "memory://")
    assert [each.msg.split()[0] for each in configuration()] == [name]


def test_the_check_and_every_command_notice_a_broker_that_cannot_load(make_stack, tmp_path):
    (tmp_path / "packaging.py").write_text("raise ImportError('No module named packaging')")
    stack = make_stack(serve=False, env={"REDIS_URL": f"redis://127.0.0.1:{free_port()}/0"})
    assert "The task broker cannot be reached" in stack.cli("check").stderr
    stack.env["PYTHONPATH"] = str(tmp_path)
    for command in ("check", "worker"):
        done = stack.cli(command, check=False)
        assert done.returncode == 1
        assert "The task broker cannot be loaded: No module named packaging." in done.stderr
