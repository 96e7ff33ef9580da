"""Branches: sub-tasks whose taint and audience stay with them.

That is safe only if none of a branch's text reaches its parent's model. So all that leaves a branch
is one of two words.
"""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, Literal, TypeVar

from pratique_client._transport import scope
from pratique_client._transport.session import Session, logger
from pratique_client._transport.steps import Invoke, Steps, as_function
from pratique_client.core import RunCore

R = TypeVar("R", bound="BranchMixin")
Ending = Literal["finished", "failed"]


class BranchMixin(RunCore):
    ending: Ending = "failed"  # of a branch: all that its parent's model may be told

    def branch(self: R, *, task: str = "", key: str | None = None) -> R:
        """Return a run that knows what this one knows, and passes back no taint or audience.

        Give it its own model context. An exception in its `with` block is logged, not raised.
        Afterwards, tell this run's model only the branch's `ending`.
        """
        return type(self)(self.session, start_body={"branch_of": self.id, "task": task}, key=key)

    def _leave(self, error: BaseException | None) -> Steps[bool]:
        """Leave the run, and return whether `error` stops here, as its message may quote a text."""
        yield from self._exit()
        if "branch_of" not in self._start_body:
            return False
        self.ending = "finished" if error is None else "failed"
        if stops := isinstance(error, Exception):
            logger.warning("The branch %s failed.", self.id, exc_info=error)
        return stops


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
