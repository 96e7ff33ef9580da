"""A function that asks the gate before it runs."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

from pratique_client import execution
from pratique_client._transport import scope
from pratique_client._transport.session import Session
from pratique_client._transport.steps import Steps, as_function
from pratique_client.errors import Edited
from pratique_client.models import Request


def guarded(session: Session, name: str, function: Callable[..., Any], wait: float) -> Any:
    """Wrap `function` so that each call to it goes through the gate, in the current run."""
    signature = inspect.signature(function)

    def steps(*args: Any, **kwargs: Any) -> Steps[Any]:
        request = Request(name, signature.bind(*args, **kwargs).arguments)
        [outcome] = yield from execution.turn(session, scope.run_id(session), [request], wait)
        value = outcome.unwrap()
        if not (outcome.call and outcome.call.edited):
            return value
        if isinstance(value, str):
            return outcome.text
        raise Edited(outcome.text, outcome.call, value)

    awaited = inspect.iscoroutinefunction(function)
    return wraps(function)(as_function(session.driver, steps, awaited=awaited))
