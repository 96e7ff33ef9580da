"""Running a call's preview: the low-risk tool that shows its approver what it would act on.

The preview's output goes to the service alone. Neither it nor an error's text reaches the model.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from pratique_client._transport import reports, scope
from pratique_client._transport.session import Session, logger
from pratique_client._transport.steps import Invoke, Steps
from pratique_client.errors import NotRun
from pratique_client.models import Call, Json

Reader = Callable[[str, Json], Any]  # runs a tool by name, sync or async, and raises if it fails

MOST_CHARS = 1536 * 1024 + 1  # enough for the service to find the output too large
_NOT_THERE = re.compile(
    r"FileNotFoundError|ENOENT|no such file|does not exist|\b(?:404|file|path) not found", re.I
)

_reader: ContextVar[Reader | None] = ContextVar("pratique_preview_reader", default=None)


class Later(NotRun):
    """A reader cannot have the preview's output yet. The call waits for it."""


@contextmanager
def using(reader: Reader | None) -> Iterator[None]:
    """In the block, run previews with `reader`, for tools that have no function in the client."""
    token = _reader.set(reader)
    try:
        yield
    finally:
        _reader.reset(token)


def read(session: Session, call: Call, preview: Json) -> Steps[Json]:
    """Run the preview, and return its `outcome` and any `text`."""
    name, arguments = preview["tool"], preview["arguments"]
    if function := session.tool(name).function:
        run = partial(function, **arguments)
    elif reader := _reader.get():
        run = partial(reader, name, arguments)
    else:
        logger.warning("%s, which previews %s, has no function in this process.", name, call.tool)
        return {"outcome": "failed"}
    try:
        with scope.tool_call(session, call.run):
            value = yield Invoke(run)
    except Later:
        raise
    except Exception as error:  # noqa: BLE001 - whatever went wrong, the call is denied
        if _is_not_there(reports.error_text(error), arguments):
            return {"outcome": "absent"}
        logger.warning("%s could not preview %s: %r", name, call.id, error)
        return {"outcome": "failed"}
    text = reports.text_of(value)[:MOST_CHARS]
    return {"outcome": "shown", "text": text.encode(errors="replace").decode()}


def _is_not_there(error: str, arguments: Json) -> bool:
    """Return whether the error says so in words that are not the model's, as a path's are."""
    written = {each.lower() for each in _NOT_THERE.findall(str(arguments))}
    return bool({each.lower() for each in _NOT_THERE.findall(error)} - written)
