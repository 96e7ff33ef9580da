"""Audiences as reports state them. Only the service knows whom the entries stand for."""

from collections.abc import Iterable, Iterator
from dataclasses import is_dataclass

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
    waiting, opened = [value], set()
    while waiting:
        each = waiting.pop()
        if isinstance(each, Output | Source) and each.audience is not None:
            yield each.audience
        if isinstance(each, str) or id(each) in opened:
            continue
        opened.add(id(each))
        if isinstance(each, list | tuple):
            waiting += each
        elif isinstance(each, dict):
            waiting += each.values()
        elif is_dataclass(each):
            waiting += getattr(each, "__dict__", {}).values()


def stated_in(body: Json) -> bool:
    """Whether a report, or any of its items, states an audience."""
    parts = [body, *body.get("results", ()), *body.get("items", ())]
    return any("audience" in each for each in parts)


def withholds(body: Json, answer: Json) -> bool:
    """Whether a report's text must be kept from the model, given the service's answer, if any.

    Text that states an audience needs a plain yes, which a service that ignores audiences omits.
    """
    return bool(answer.get("withhold", stated_in(body)))
