"""Audiences as reports state them. Only the service knows whom the entries stand for."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass

from pratique_client.models import Json, Output, Source

NOBODY: list[str] = []


def entries(audience: object) -> list[str] | None:
    """Return an audience as a sorted list. A lone value is one entry, for the service to check."""
    if audience is None:
        return None
    if isinstance(audience, str) or not isinstance(audience, Iterable):
        return [str(audience)]
    return sorted(map(str, audience))


def field(audience: object) -> Json:
    """Return a report's `audience` field, or no field if none is stated."""
    return {} if audience is None else {"audience": entries(audience)}


def common(audiences: Iterable[object]) -> list[str] | None:
    """Return the entries that all the stated audiences share, or None if none is stated.

    This leaves out someone whom they name in different ways, which is the safe side.
    """
    stated = [set(each) for each in map(entries, audiences) if each is not None]
    limiting = [each for each in stated if "public" not in each] or stated
    return sorted(set.intersection(*limiting)) if stated else None


def of_whole(output: Output) -> list[str] | None:
    """Return one audience for an output and all its sources."""
    return common([output.audience, *(each.audience for each in output.sources)])


def inside(value: object) -> Iterator[object]:
    """Yield the audience of each `Output` and `Source` in a tool's value, however it is nested."""
    stating = (each for each in parts(value) if isinstance(each, Output | Source))
    return (each.audience for each in stating if each.audience is not None)


def parts(value: object) -> Iterator[object]:
    """Yield each collection, dataclass and Pydantic model that a value is or holds, once."""
    waiting, opened = [value], set()
    for each in waiting:
        if id(each) in opened or isinstance(each, type):
            continue
        if isinstance(each, list | tuple | set | frozenset | deque):
            waiting += each
        elif isinstance(each, Mapping):
            waiting += each.values()
        elif is_dataclass(each):
            waiting += (getattr(each, part.name, None) for part in fields(each))
        elif hasattr(type(each), "__pydantic_validator__"):
            waiting += getattr(each, "__dict__", {}).values()
        else:
            continue
        opened.add(id(each))
        yield each


def stated_in(body: Json) -> bool:
    """Whether a report, or any of its items, states an audience."""
    parts = [body, *body.get("results", ()), *body.get("items", ())]
    return any("audience" in each for each in parts)


def withholds(body: Json, answer: Json) -> bool:
    """Whether a report's text must be kept from the model, given the service's answer, if any.

    Text that states an audience needs a plain yes, which a service that ignores audiences omits.
    """
    return bool(answer.get("withhold", stated_in(body)))
