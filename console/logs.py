"""Log lines that locate a failure without repeating what a user or a web page wrote."""

import logging
import traceback
from typing import Any


class Formatter(logging.Formatter):
    """Tracebacks keep their frames and types. Messages go, as they often quote a value or a row."""

    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        if record.name == "celery.app.trace" and record.exc_info and isinstance(record.args, dict):
            record.args = {**record.args, "exc": "an error"}
        return super().format(record)

    def formatException(self, ei: Any) -> str:
        error: BaseException | None = ei[1]
        chain: list[BaseException] = []
        while error is not None and error not in chain:
            chain.append(error)
            error = error.__cause__ or error.__context__
        return "\nwhich led to:\n".join(_describe(each) for each in reversed(chain))


def _describe(error: BaseException) -> str:
    name = f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
    if name.endswith(_SAFE_TO_QUOTE):
        name += f": {error}"
    frames = "".join(traceback.format_tb(error.__traceback__))
    return f"Traceback (most recent call last):\n{frames}{name}"


# These speak of the code or of a server, not of the data.
_SAFE_TO_QUOTE = (
    "AttributeError",
    "ConnectionError",
    "ConnectionRefusedError",
    "ImportError",
    "ImproperlyConfigured",
    "ModuleNotFoundError",
    "NameError",
    "OperationalError",
    "TemplateDoesNotExist",
    "TemplateSyntaxError",
    "TypeError",
)
