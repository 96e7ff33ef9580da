"""Sync and async from one source: logic is a generator that yields effects for a driver to run.

To add a method to both the sync and the async classes, write a generator and mark it `@step`.
"""

from __future__ import annotations

import asyncio
import hmac
import inspect
import time
from collections.abc import Callable, Coroutine, Generator, Mapping
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

import httpx

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Send:
    """An HTTP request. Yielding it returns the `httpx.Response`."""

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


class Driver:
    """Runs steps. Both clients have `run` and `arun`, as both guard sync and async functions."""

    def __init__(self, options: Mapping[str, Any], *, asynchronous: bool) -> None:
        self._options = options
        self._async_http = httpx.AsyncClient(**options) if asynchronous else None

    @cached_property
    def _http(self) -> httpx.Client:
        return httpx.Client(**self._options)

    def run(self, steps: Steps[T]) -> T:
        try:
            effect = next(steps)
            while True:
                try:
                    value = self._perform(effect)
                except BaseException as error:  # noqa: BLE001 - the steps decide what it means
                    effect = steps.throw(error)
                else:
                    effect = steps.send(value)
        except StopIteration as stop:
            return stop.value  # type: ignore[no-any-return]  # StopIteration is not generic

    async def arun(self, steps: Steps[T]) -> T:
        try:
            effect = next(steps)
            while True:
                try:
                    value = await self._aperform(effect)
                except BaseException as error:  # noqa: BLE001 - as above
                    effect = steps.throw(error)
                else:
                    effect = steps.send(value)
        except StopIteration as stop:
            return stop.value  # type: ignore[no-any-return]  # as above

    def sign(self, text: str) -> str:
        """Return an HMAC of the text under the agent's key, to check the stamps of 0.1.0."""
        key = self._options["headers"]["Authorization"]
        return hmac.new(key.encode(), text.encode(), "sha256").hexdigest()

    def close(self) -> None:
        if http := vars(self).pop("_http", None):
            http.close()

    async def aclose(self) -> None:
        self.close()
        if self._async_http:
            await self._async_http.aclose()

    def _perform(self, effect: Effect) -> Any:
        if isinstance(effect, Sleep):
            return time.sleep(effect.seconds)
        if isinstance(effect, Send):
            return self._http.request(effect.method, effect.path, **effect.options)
        value = effect.function()
        return asyncio.run(value) if inspect.iscoroutine(value) else value

    async def _aperform(self, effect: Effect) -> Any:
        if isinstance(effect, Sleep):
            return await asyncio.sleep(effect.seconds)
        if isinstance(effect, Send):
            if self._async_http:
                return await self._async_http.request(effect.method, effect.path, **effect.options)
            return await asyncio.to_thread(self._perform, effect)
        if inspect.iscoroutinefunction(effect.function):
            return await effect.function()
        value = await asyncio.to_thread(effect.function)
        return await value if inspect.isawaitable(value) else value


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


def as_function(driver: Driver, start: Callable[..., Steps[Any]], *, awaited: bool) -> Any:
    """Return a function, sync or async, that calls `start` and runs the resulting steps."""

    def plain(*args: Any, **kwargs: Any) -> Any:
        return driver.run(start(*args, **kwargs))

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await driver.arun(start(*args, **kwargs))

    return wraps(start)(coroutine if awaited else plain)
