"""Log lines that locate a failure without repeating what a user or a web page wrote."""

import json
import logging
import traceback
from datetime import UTC, datetime
from typing import Any

# These errors describe code or a server. Any other error's message may quote a value or a row.
_SAFE_TO_QUOTE = (
    "ConnectionRefusedError",
    "ImportError",
    "ModuleNotFoundError",
    "NameError",
    "django.core.exceptions.ImproperlyConfigured",
    "django.template.exceptions.TemplateDoesNotExist",
    "kombu.exceptions.OperationalError",
    "psycopg.OperationalError",
    "psycopg.errors.ConnectionTimeout",
    "redis.exceptions.ConnectionError",
    "redis.exceptions.TimeoutError",
)


class Formatter(logging.Formatter):
    """For a terminal. Tracebacks keep their frames and types, and lose their messages."""

    def format(self, record: logging.LogRecord) -> str:
        fields = _fields(record)
        exception = fields.pop("exception", None)
        line = " ".join(map(str, fields.values()))
        return f"{line}\n{exception}" if exception else line


class JsonFormatter(logging.Formatter):
    """The same fields, as one object a line."""

    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(_fields(record))


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    fields = {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname,
        "logger": record.name,
        "process": record.process,
        "message": _message(record),
    }
    if match := getattr(getattr(record, "request", None), "resolver_match", None):
        fields["route"] = f"/{match.route}"  # the pattern: a path can hold an invitation's token
    if record.exc_info and record.exc_info[1]:
        fields["exception"] = _traceback(record.exc_info[1])
    return fields


def _message(record: logging.LogRecord) -> str:
    if record.name.startswith(("django.request", "django.security.")):
        # Django's own words quote the path or a header.
        return f"Answered with status {getattr(record, 'status_code', 400)}"
    template, arguments = str(_safe(record.msg)), record.args
    if not arguments:
        return template
    if isinstance(arguments, tuple):
        return template % tuple(map(_safe, arguments))
    hidden = ("exc", "traceback", "args", "kwargs", "return_value")  # Celery's, already text
    return template % {k: "…" if k in hidden else _safe(v) for k, v in arguments.items()}


def _safe(value: object) -> object:
    return _name(value) if isinstance(value, BaseException) else value


def _traceback(last: BaseException) -> str:
    chain: list[BaseException] = []
    error: BaseException | None = last
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return "\nwhich led to:\n".join(
        f"Traceback (most recent call last):\n{''.join(traceback.format_tb(each.__traceback__))}"
        f"{_name(each)}"
        for each in reversed(chain)
    )


def _name(error: BaseException) -> str:
    """Describe an error safely. A database error's text can hold a row, so give only its code."""
    name = f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
    if code := getattr(error, "sqlstate", None) or getattr(error, "sqlite_errorname", None):
        return f"{name} ({code})"
    if name in _SAFE_TO_QUOTE:
        return f"{name}: {error}"
    if name.startswith("django.db.") and error.__cause__:
        return f"{name} from {_name(error.__cause__)}"
    return name
