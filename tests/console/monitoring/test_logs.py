import json
import logging
from io import StringIO

import pytest
from celery import Celery
from django.db import DatabaseError, connection, transaction
from django.test import Client

from console.monitoring.logs import Formatter, JsonFormatter
from console.signin import pages

CANARY = "canary_" + "7f3a"


@pytest.fixture(params=[JsonFormatter, Formatter])
def log(request):
    handler = logging.StreamHandler(StringIO())
    handler.setFormatter(request.param())
    logging.root.addHandler(handler)
    yield handler.stream
    logging.root.removeHandler(handler)
    assert CANARY not in handler.stream.getvalue()


@pytest.mark.parametrize(
    "fail", [int, lambda text: getattr(1, text), lambda text: int(**{text: 1}), open]
)
def test_an_error_is_named_without_its_text(log, fail):
    try:
        fail(CANARY)
    except Exception as error:
        logging.getLogger("any").exception("It failed: %s", error)
        kind = type(error).__name__
    assert f"It failed: {kind}" in log.getvalue()


def test_a_database_error_keeps_only_its_code(db, log):
    with pytest.raises(DatabaseError) as raised, transaction.atomic():
        connection.cursor().execute(f"SELECT {CANARY}")
    assert CANARY in str(raised.value)
    logging.getLogger("any").error("It failed", exc_info=raised.value)
    assert "(SQLITE_ERROR)" in log.getvalue() or "(42703)" in log.getvalue()


def test_a_failed_page_is_logged_by_its_route_and_not_its_path(db, log, monkeypatch):
    monkeypatch.setattr(pages, "invited_member", int)
    page = Client(raise_request_exception=False).get(f"/join/{CANARY}")
    assert (page.status_code, "Something went wrong" in page.text) == (500, True)
    assert "default-src 'none'" in page["Content-Security-Policy"]
    assert "/join/<token>" in log.getvalue()


def test_a_failed_task_is_named_without_its_text(db, log):
    def fail(text):
        int(text)

    Celery(set_as_current=False).task(fail, name="tests.fail", shared=False).apply([CANARY])
    assert "tests.fail" in log.getvalue()
    assert "ValueError" in log.getvalue()


def test_a_record_is_one_line_of_json():
    line = JsonFormatter().format(logging.makeLogRecord({"msg": "two\nlines", "name": "n"}))
    assert "\n" not in line
    assert json.loads(line).items() >= {"message": "two\nlines", "logger": "n"}.items()
