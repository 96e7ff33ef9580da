"""Running steps, sync or async, with httpx."""

import asyncio
import hmac
import inspect
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeVar

import httpx

from pratique_client._transport.steps import Effect, NoResponse, Response, Send, Sleep, Steps, run

T = TypeVar("T")

_UNSENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


class Driver:
    """Runs steps. Both clients have `run` and `arun`, as both guard sync and async functions."""

    def __init__(self, options: Mapping[str, Any], *, asynchronous: bool) -> None:
        self._options = options
        self._async_http = httpx.AsyncClient(**options) if asynchronous else None

    @cached_property
    def _http(self) -> httpx.Client:
        return httpx.Client(**self._options)

    def run(self, steps: Steps[T]) -> T:
        return run(steps, self._perform)

    async def arun(self, steps: Steps[T]) -> T:
        try:
            effect = next(steps)
            while True:
                try:
                    value = await self._aperform(effect)
                except BaseException as error:  # noqa: BLE001 - the steps decide what it means
                    effect = steps.throw(error)
                else:
                    effect = steps.send(value)
        except StopIteration as stop:
            return stop.value  # type: ignore[no-any-return]  # StopIteration is not generic

    def sign(self, text: str) -> str:
        """Return an HMAC of the text under the agent's key."""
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
            with _translating_errors():
                return _response(self._http.request(effect.method, effect.path, **effect.options))
        value = effect.function()
        return asyncio.run(value) if inspect.iscoroutine(value) else value

    async def _aperform(self, effect: Effect) -> Any:
        if isinstance(effect, Sleep):
            return await asyncio.sleep(effect.seconds)
        if isinstance(effect, Send):
            if self._async_http:
                with _translating_errors():
                    sending = self._async_http.request(effect.method, effect.path, **effect.options)
                    return _response(await sending)
            return await asyncio.to_thread(self._perform, effect)
        if inspect.iscoroutinefunction(effect.function):
            return await effect.function()
        value = await asyncio.to_thread(effect.function)
        return await value if inspect.isawaitable(value) else value


def _response(response: httpx.Response) -> Response:
    return Response(response.status_code, response.headers, response.content)


@contextmanager
def _translating_errors() -> Iterator[None]:
    try:
        yield
    except httpx.RequestError as error:
        raise NoResponse(error, unsent=isinstance(error, _UNSENT)) from error
