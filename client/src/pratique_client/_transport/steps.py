"""Sync and async from one source: logic is a generator that yields effects for a driver to run.

To add a method to both the sync and the async classes, write a generator and mark it `@step`.
"""

from __future__ import annotations

from collections.abc import Callable, Coroutine, Generator, Mapping
from dataclasses import dataclass
from functools import wraps
from typing import Any, Concatenate, Generic, NamedTuple, ParamSpec, Protocol, TypeVar, overload

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Send:
    """An HTTP request. Yielding it returns the `Response`, or raises `NoResponse`."""

    method: str
    path: str
    options: Mapping[str, Any]


@dataclass(frozen=True)
class Sleep:
    seconds: float


@dataclass(frozen=True)
class Invoke:
    """A call to a user's function, sync or async. Yielding it returns the function's value."""

    function: Callable[[], Any]


Effect = Send | Sleep | Invoke
Steps = Generator[Effect, Any, T]


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]  # by their names in lower case
    content: bytes


class NoResponse(Exception):
    """A request failed. Unless it is known to be `unsent`, it may have been carried out."""

    def __init__(self, cause: Exception, *, unsent: bool) -> None:
        super().__init__(f"{type(cause).__name__}: {cause}")
        self.unsent = unsent


def run(steps: Steps[T], perform: Callable[[Effect], Any]) -> T:
    """Run the steps to their end, with `perform` carrying out each effect."""
    try:
        effect = next(steps)
        while True:
            try:
                value = perform(effect)
            except BaseException as error:  # noqa: BLE001 - the steps decide what it means
                effect = steps.throw(error)
            else:
                effect = steps.send(value)
    except StopIteration as stop:
        return stop.value  # type: ignore[no-any-return]  # StopIteration is not generic


class Runner(Protocol):
    """Runs steps to their end, sync or async."""

    def run(self, steps: Steps[T]) -> T: ...

    async def arun(self, steps: Steps[T]) -> T: ...


class Blocking:
    """Marks a class whose steps return their value."""


class Awaiting:
    """Marks a class whose steps return a coroutine."""


class step(Generic[P, T]):
    """Makes a generator a method: plain on a `Blocking` class, async on an `Awaiting` one."""

    def __init__(self, method: Callable[Concatenate[Any, P], Steps[T]]) -> None:
        self.method = method
        self.__doc__ = method.__doc__

    @overload
    def __get__(self, instance: None, owner: type) -> step[P, T]: ...
    @overload
    def __get__(self, instance: Blocking, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, instance: Awaiting, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            return self
        bound = self.method.__get__(instance)
        return as_function(instance.session.driver, bound, awaited=isinstance(instance, Awaiting))


def as_function(driver: Runner, start: Callable[..., Steps[Any]], *, awaited: bool) -> Any:
    """Return a function, sync or async, that calls `start` and runs the resulting steps."""

    def plain(*args: Any, **kwargs: Any) -> Any:
        return driver.run(start(*args, **kwargs))

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await driver.arun(start(*args, **kwargs))

    return wraps(start)(coroutine if awaited else plain)
