"""A LangGraph store: `put` proposes, `get` and `search` recall, `delete` forgets."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args

from langchain_core.tools import ToolException
from langgraph.store.base import BaseStore, GetOp, Op, PutOp, Result, SearchItem, SearchOp

from pratique_client._transport.steps import Steps
from pratique_client.adapters.langchain import threads
from pratique_client.client import BaseClient
from pratique_client.errors import PratiqueError, Unavailable
from pratique_client.memory import proposing
from pratique_client.memory.prompts import for_prompt
from pratique_client.memory.records import Admission, Kind, Recall, Record
from pratique_client.runs import Run

ROOT = "memories"
RECORD_PREFIX = "mem_"
_FILTERS = ("kind", "attribute", "scope", "facts", "as_of")
_SET_BY_THE_STORE = ("kind", "namespace", "attribute")


class MemoryRefused(PratiqueError, ToolException):
    """The change was not made. A tool with `handle_tool_error` gives the model the reason."""

    def __init__(self, message: str, admission: Admission | None = None) -> None:
        super().__init__(message)
        self.admission = admission


class MemoryHeld(MemoryRefused):
    """The change waits for a person to agree. After a `put`, `admission.record.awaits` says who."""


class PratiqueStore(BaseStore):
    """A LangGraph store backed by Pratique's guarded memory.

    The user and the readable namespaces come from the run, never from a namespace tuple.
    `trusted_only` leaves out whatever would taint the run.
    """

    def __init__(self, pratique: BaseClient[Any], *, trusted_only: bool = False) -> None:
        self._session, self._trusted_only = pratique.session, trusted_only

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return self._session.driver.run(self._batch(ops))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await self._session.driver.arun(self._batch(ops))

    def _batch(self, ops: Iterable[Op]) -> Steps[list[Result]]:
        run = yield from threads.current(self._session)
        results: list[Result] = []
        for op in ops:
            if isinstance(op, PutOp):
                yield from _delete(run, op) if op.value is None else _put(run, op, op.value)
                results.append(None)
            elif isinstance(op, GetOp):
                results.append((yield from self._get(run, op)))
            elif isinstance(op, SearchOp):
                results.append((yield from self._search(run, op)))
            else:
                raise NotImplementedError(f"Guarded memory has one namespace to read: {(ROOT,)}.")
        return results

    def _get(self, run: Run, op: GetOp) -> Steps[SearchItem | None]:
        yield from _check_namespace(run, op.namespace)
        if op.key.startswith(RECORD_PREFIX):
            found = yield from _recall(run, ids=[op.key], trusted_only=self._trusted_only)
        else:
            found = yield from _unconditional(run, op.key)
        return _item(op.namespace, found[0]) if found else None

    def _search(self, run: Run, op: SearchOp) -> Steps[list[SearchItem]]:
        namespace, filters = op.namespace_prefix or (ROOT,), dict(op.filter or {})
        yield from _check_namespace(run, namespace)
        if unknown := sorted(filters.keys() - set(_FILTERS)):
            raise ValueError(f"Guarded memory filters by {', '.join(_FILTERS)}, not {unknown}.")
        kinds = [filters.pop("kind")] if "kind" in filters else get_args(Kind)
        options = {"limit": op.offset + op.limit, "trusted_only": self._trusted_only}
        found = yield from _recall(run, query=op.query or None, kinds=kinds, **filters, **options)
        return [_item(namespace, record) for record in found[op.offset :]]


def _delete(run: Run, op: PutOp) -> Steps[None]:
    """Forget a record, named by its id or its attribute."""
    yield from _check_namespace(run, op.namespace)
    ids = [op.key]
    if not op.key.startswith(RECORD_PREFIX):
        ids = [each.id for each in (yield from _unconditional(run, op.key))]
    if not ids:  # `put` keeps no other key, so silence would pass for a deletion
        raise MemoryRefused("Not forgotten. Use the `key` of an item that a search returned.")
    answers = []
    for id in ids:
        answers.append((yield from proposing.forget(run, id)))
    for answer in answers:
        if answer.decision != "forgotten":
            error = MemoryHeld if answer.decision == "held" else MemoryRefused
            raise error(f"Not forgotten. {answer.reason}")


def _put(run: Run, op: PutOp, value: Mapping[str, Any]) -> Steps[None]:
    kind, fields = value.get("kind", "observation"), _evidence(value)
    if len(op.namespace) == 3 and op.namespace[:2] == (ROOT, "shared"):
        fields["namespace"] = op.namespace[2]
    else:
        yield from _check_namespace(run, op.namespace)
    if op.key.startswith(RECORD_PREFIX):
        fields["supersedes"] = op.key
    elif kind == "preference":
        fields["attribute"] = op.key
        if not any(map(fields.get, ("supersedes", "scope", "conditions", "subject"))):
            old = [each for each in (yield from _unconditional(run, op.key)) if each.preference]
            if old and old[0].preference and old[0].preference.value != fields.get("value"):
                fields["supersedes"] = old[0].id
    admission = yield from proposing.propose(run, kind, None, **fields)
    if admission.decision == "held":
        raise MemoryHeld(f"Not in use yet. {admission.reason}", admission)
    if not admission.admitted:
        raise MemoryRefused(f"Not stored. {admission.reason}", admission)


def _evidence(value: Mapping[str, Any]) -> dict[str, Any]:
    if "kind" in value:
        return {name: each for name, each in value.items() if name not in _SET_BY_THE_STORE}
    texts = list(value.values())
    if len(texts) != 1 or not isinstance(texts[0], str):
        raise MemoryRefused(
            "Not stored. Guarded memory keeps no free-form values: give one passage that this run "
            "has read, or a `kind` with its evidence."
        )
    return {"passage": texts[0]}


def _check_namespace(run: Run, namespace: tuple[str, ...]) -> Steps[None]:
    if namespace != (ROOT,):
        user = (yield from Run.status.method(run)).user
        if namespace not in ((ROOT, user), (user, ROOT)):
            raise ValueError(f"This run's namespace is {(ROOT, user)}, not {namespace}.")


def _unconditional(run: Run, attribute: str) -> Steps[Sequence[Record]]:
    """Recall the user's preference on an attribute where no scope or condition applies."""
    return _recall(run, attribute=attribute, scope={}, facts={}, trusted_only=True)


def _recall(run: Run, **options: Any) -> Steps[Sequence[Record]]:
    found = yield from proposing.recall(run, **options)
    if found.problem:  # an empty list would say that nothing is stored
        raise Unavailable(found.problem)
    return found.records


def _item(namespace: tuple[str, ...], record: Record) -> SearchItem:
    """Return a record as an item, with the text, attribution and limits that `for_prompt` shows."""
    value = json.loads(for_prompt(Recall([record])).splitlines()[1]) | {"text": record.text}
    if record.preference:
        value |= {"attribute": record.preference.attribute, "value": record.preference.value}
    return SearchItem(namespace, record.id, value, record.observed_at, record.observed_at)
