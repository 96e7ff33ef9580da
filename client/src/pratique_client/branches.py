"""Branches: sub-tasks whose taint and audience stay with them.

That is safe only if none of a branch's text reaches its parent's model. So all that leaves a branch
is one of two words.
"""

import inspect
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial, wraps
from typing import Any, Literal, TypeVar

from pratique_client import calls
from pratique_client._transport import scope
from pratique_client._transport.session import Session, logger
from pratique_client._transport.steps import Invoke, Steps, as_function
from pratique_client.core import RunCore
from pratique_client.errors import NotRun

R = TypeVar("R", bound="BranchMixin")
Ending = Literal["finished", "failed"]


class BranchMixin(RunCore):
    ending: Ending = "failed"  # of a branch: all that its parent's model may be told

    def branch(self: R, *, task: str = "", key: str | None = None) -> R:
        """Return a run that knows what this one knows, and passes back no taint or audience.

        Give it its own model context. An exception in its `with` block is logged, not raised.
        Afterwards, tell this run's model only the branch's `ending`. That is also "failed" if one
        of its calls still waits for review.
        """
        return type(self)(self.session, start_body={"branch_of": self.id, "task": task}, key=key)

    def _enter(self) -> Steps[None]:
        yield from super()._enter()
        if "branch_of" in self._start_body:
            self._reviews: set[str] = set()
            own = {**dict.fromkeys(scope.inherited), scope.reviews: self._reviews}
            self._outer = {variable: variable.get() for variable in own}
            for variable, value in own.items():
                variable.set(value)

    def _leave(self, error: BaseException | None) -> Steps[bool]:
        """Leave the run, and return whether `error` stops here, as its message may quote a text."""
        yield from self._exit()
        if "branch_of" not in self._start_body:
            return False
        for variable, value in self._outer.items():
            variable.set(value)
        self.ending = "failed"
        if isinstance(error, Exception):
            logger.warning("The branch %s failed.", self.id, exc_info=error)
        elif error is not None:  # Ctrl-C or cancellation must not wait for a request
            return False
        unsettled = yield from _give_up(self.session, self._reviews)
        if error is None and not unsettled:
            self.ending = "finished"
        return error is not None


def _give_up(session: Session, call_ids: Iterable[str]) -> Steps[set[str]]:
    """Return those of the calls that may still wait, and cancel any that nothing is left to run.

    A sub-agent that paused for a review is gone with its branch, and so are its tools.
    """
    unsettled = set(call_ids)
    for call_id in sorted(unsettled):
        with suppress(NotRun):
            call = yield from calls.fetch_latest(session, call_id)
            if not call.waiting or (call.state == "approved" and call.executor != "harness"):
                unsettled.remove(call_id)
                continue
            logger.warning("A branch ended before its call %s to %s ran.", call.id, call.tool)
            runnable = call.executor != "harness" or session.tool(call.tool).function
            if not runnable and call.state != "held":  # a held call is for security staff to judge
                yield from calls.cancel(session, call.id)
    return unsettled


def in_branch(session: Session, function: Callable[..., Any]) -> Any:
    """Wrap `function` so that it runs in a branch of the current run, and returns the ending."""
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"{function.__name__} is a generator, so it would run outside its branch.")

    def steps(*args: Any, **kwargs: Any) -> Steps[Ending]:
        branch = BranchMixin(session, id=scope.run_id(session)).branch()
        yield from branch._enter()
        try:
            yield Invoke(partial(function, *args, **kwargs))
        except BaseException as error:
            if not (yield from branch._leave(error)):
                raise
        else:
            yield from branch._leave(None)
        return branch.ending

    awaited = inspect.iscoroutinefunction(function)
    wrapper: Any = wraps(function)(as_function(session.driver, steps, awaited=awaited))
    # Frameworks derive a tool's output schema from these.
    wrapper.__signature__ = inspect.signature(function).replace(return_annotation=str)
    wrapper.__annotations__ = {**wrapper.__annotations__, "return": str}
    return wrapper
