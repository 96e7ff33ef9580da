"""The sync and async clients: the connection, its tools, and the methods that need no run."""

from __future__ import annotations

import inspect
import logging
import os
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from dataclasses import replace
from functools import wraps
from typing import Any, Generic, ParamSpec, TypeVar, overload

from pratique_client import branches, calls, execution, outcomes
from pratique_client._transport import reports, scope
from pratique_client._transport.driver import Driver
from pratique_client._transport.session import Session, parse, route
from pratique_client._transport.settings import api_url, authorization
from pratique_client._transport.steps import Awaiting, Blocking, Steps, as_function, step
from pratique_client.branches import Ending
from pratique_client.core import start_fields
from pratique_client.errors import Edited, NotRun
from pratique_client.events import Feed
from pratique_client.memory.records import Attribute, Snapshot, read
from pratique_client.models import Call, Json, Rendered, Request, id_of
from pratique_client.outcomes import Outcome
from pratique_client.runs import AsyncRun, BaseRun, Run
from pratique_client.tools import Tool

F = TypeVar("F", bound=Callable[..., Any])
P = ParamSpec("P")
R = TypeVar("R", bound=BaseRun)

LONGEST_WAIT_SECONDS = 60.0  # for `Retry-After`: as long as a rate limit can last


class BaseClient(Feed, Generic[R]):
    _run_class: type[R]

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float = 10,
        retries: int = 3,
        **http: Any,
    ) -> None:
        """Connect to `url` with an agent `key`. They default to $PRATIQUE_URL and $PRATIQUE_KEY.

        `timeout` is in seconds, for each request. Other keywords go to httpx, such as `verify`,
        `proxy` and `trust_env`.
        """
        self.session = connect(self, url, key, "PRATIQUE_KEY", timeout, retries, http)

    @overload
    def tool(self, function: F, /) -> F: ...
    @overload
    def tool(
        self,
        /,
        *,
        name: str | None = None,
        wait: float = 0,
        suggested_label: Mapping[str, Any] | None = None,
        content: Callable[..., Any] | None = None,
    ) -> Callable[[F], F]: ...
    def tool(self, function: Any = None, /, *, wait: float = 0, **definition: Any) -> Any:
        """Guard a function, sync or async, so that calling it asks the gate in the current run.

        The guarded function raises `NotRun` if the gate refuses, or if a review takes more than
        `wait` seconds.
        """

        def decorate(function: Callable[..., Any]) -> Any:
            tool = Tool.of(function, **definition)
            self.add_tool(tool)
            return _guarded(self.session, tool.name, function, wait)

        return decorate(function) if function else decorate

    @overload
    def branch(
        self, function: Callable[P, Awaitable[Any]], /
    ) -> Callable[P, Coroutine[Any, Any, Ending]]: ...
    @overload
    def branch(self, function: Callable[P, Any], /) -> Callable[P, Ending]: ...
    def branch(self, function: Callable[..., Any], /) -> Any:
        """Make a function, sync or async, run in a new branch of the current run at each call.

        It then returns only "finished", or "failed" if it raised. So it can be a tool that runs a
        sub-agent, in any framework.
        """
        return branches.in_branch(self.session, function)

    def add_tool(self, tool: Tool) -> None:
        """Add or replace a tool. The service learns of it before the next decision."""
        self.session.tools[tool.name] = tool

    def run(
        self,
        user: str,
        *,
        task: str = "",
        parent: str | None = None,
        continues: str | None = None,
        rebuilds: str | None = None,
        addresses: Sequence[str] = (),
        plan_values: Mapping[str, Any] | None = None,
        metadata: Mapping[str, Any] | None = None,
        key: str | None = None,
        keep_open: bool = False,
    ) -> R:
        """Return a new run. Entering it starts it, and leaving ends it unless `keep_open` is set.

        The same `key`, such as a conversation's id, finds the same run again. `addresses` are the
        user's own, by which audiences may name them. `plan_values` fill in standing plans. Take
        both from your own records, never from a model. Each event carries `metadata`.
        """
        links = {"parent": parent, "continues": continues, "rebuilds": rebuilds}
        given = start_fields(addresses, plan_values, metadata)
        start_body = {"user": user, "task": task, **links, **given}
        return self._run_class(self.session, start_body=start_body, key=key, keep_open=keep_open)

    def attach(self, run_id: str) -> R:
        """Return the existing run with that id. Leaving its `with` block does not end it."""
        return self._run_class(self.session, id=run_id, keep_open=True)

    def current_run(self) -> R:
        """Return the run that this thread or task is in. Inside a tool, that is the call's run."""
        return self.attach(scope.run_id(self.session))

    @step
    def execute(
        self, call: Call | str, *, wait: float = 0, function: Callable[..., Any] | None = None
    ) -> Steps[Outcome]:
        """Continue a decided call: wait for its review, run it, or fetch its stored result.

        `wait` is how many seconds a review may take. `function` replaces the tool's own.
        """
        if isinstance(call, str) or call.id not in self.session.leases:
            try:
                call = yield from calls.fetch(self.session, id_of(call))
            except NotRun as error:
                if isinstance(call, str):
                    return outcomes.lookup_failed(error)
                if not (wait and call.state == "queued"):  # while waiting, it is fetched again
                    return outcomes.lookup_failed(error, call)
        tool = self.session.tool(call.tool)
        tool = replace(tool, function=function or tool.function)
        return (yield from execution.finish(self.session, [call], wait, tool))[0]

    @step
    def execute_approved(self, *, run: str | None = None) -> Steps[list[Outcome]]:
        """Run the agent's approved calls to this client's tools. Safe from many processes."""
        return execution.approved(self.session, run=run)

    @step
    def get_call(self, call: Call | str) -> Steps[Call]:
        """Fetch the current state of a call."""
        return calls.fetch(self.session, id_of(call))

    @step
    def list_calls(
        self, *, state: str | None = None, run: str | None = None, tool: str | None = None
    ) -> Steps[list[Call]]:
        """Return this agent's calls that match all the given filters."""
        return calls.listed(self.session, state=state, run=run, tool=tool)

    @step
    def cancel(self, call: Call | str) -> Steps[Call]:
        """Withdraw a call that has not been dispatched."""
        return calls.cancel(self.session, id_of(call))

    @step
    def rerequest(self, call: Call | str) -> Steps[Call]:
        """Queue an expired, cancelled or failed call again, as a new call."""
        answer = yield from self.session.post(route("calls", id_of(call), "rerequest"))
        return calls.read_call(answer.body)

    @step
    def lease(self, call: Call, *, content: Mapping[str, str] | None = None) -> Steps[Json | None]:
        """Take the permission to run a call, and return the arguments to run it with.

        The permission is given only once. None means that the caller must not run the call.
        """
        return (yield from calls.lease(self.session, call, content))[1]

    @step
    def report(
        self, call: Call | str, output: Any = None, *, error: BaseException | str | None = None
    ) -> Steps[str | None]:
        """Report a leased call's output or error. Return its source's id, or None if unsent.

        Raises `TextWithheld` if the model must get that error's text in place of the result.
        """
        id = id_of(call)
        result = reports.success(id, output) if error is None else reports.failure(id, error)
        return calls.report(self.session, call, result)

    @step
    def render(self, markdown: str) -> Steps[Rendered]:
        """Make a model's markdown safe to display: showing the result fetches nothing."""
        answer = yield from self.session.post("render", {"markdown": markdown})
        return parse(Rendered, answer.body)

    @step
    def attributes(self) -> Steps[list[Attribute]]:
        """Return the known preference attributes. Any other needs the user's confirmation."""
        answer = yield from self.session.get("attributes")
        return [parse(Attribute, each) for each in answer["attributes"]]

    @step
    def list_snapshots(
        self, *, user: str | None = None, run: str | None = None, name: str | None = None
    ) -> Steps[list[Snapshot]]:
        """Return this agent's snapshots that match all the given filters, oldest first."""
        filters = {"user": user, "run": run, "name": name}
        found = yield from self.session.pages("snapshots", "snapshots", **filters)
        return [read(Snapshot, each) for each in found]

    @step
    def flush(self) -> Steps[None]:
        """Send any unsent reports and new tool definitions now, or raise."""
        return self.session.flush_outbox()


class Pratique(Blocking, BaseClient[Run]):
    """The synchronous client. Threads may share one instance."""

    _run_class = Run

    def close(self) -> None:
        self.session.driver.run(self.session.try_flush(logging.ERROR))
        self.session.driver.close()

    def __enter__(self) -> Pratique:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncPratique(Awaiting, BaseClient[AsyncRun]):
    """The asyncio client, with the methods of `Pratique`. Use an instance in one event loop."""

    _run_class = AsyncRun

    async def close(self) -> None:
        await self.session.driver.arun(self.session.try_flush(logging.ERROR))
        await self.session.driver.aclose()

    async def __aenter__(self) -> AsyncPratique:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _guarded(session: Session, name: str, function: Callable[..., Any], wait: float) -> Any:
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


def connect(
    client: object,
    url: str | None,
    key: str | None,
    key_variable: str,
    timeout: float,
    retries: int,
    http: Mapping[str, Any],
) -> Session:
    """Check a client's settings and return its session, which is async if the client is."""
    url, key = _setting(url, "url", "PRATIQUE_URL"), _setting(key, "key", key_variable)
    options = {
        **http,
        "base_url": api_url(url),
        "headers": {**http.get("headers", {}), **authorization(key)},
        "timeout": timeout,
    }
    session = Session(retries=retries, timeout=timeout, longest_wait=LONGEST_WAIT_SECONDS)
    session.driver = Driver(options, asynchronous=isinstance(client, Awaiting))
    return session


def _setting(given: str | None, name: str, variable: str) -> str:
    if not (value := (given or os.environ.get(variable, "")).strip()):
        raise ValueError(f"Pass `{name}`, or set {variable}.")
    return value
