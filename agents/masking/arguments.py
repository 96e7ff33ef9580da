"""Secret arguments, which staff never see."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from agents.text import scalars, strings

MASK = "••••••••"


def masked(value: Any, secrets: Sequence[str]) -> Any:
    """Mask the arguments that `secrets` names. A dotted name reaches into objects."""
    if isinstance(value, list):
        return [masked(item, secrets) for item in value]
    if not isinstance(value, dict) or not secrets:
        return value
    return {
        name: MASK if name in secrets else masked(item, _below(name, secrets))
        for name, item in value.items()
    }


def secret_values(arguments: dict[str, Any], secrets: Sequence[str]) -> list[str]:
    """Return the strings and numbers that `masked` hides, except any that it shows elsewhere."""
    if not secrets:
        return []
    shown = set(_values(masked(arguments, secrets)))
    return [each for each in _values(arguments) if each not in shown]


def unmasked(edited: Any, original: Any) -> Any:
    """Put the secrets back wherever a reviewer left the mask in place."""
    if edited == MASK and original is not None:
        return original
    if isinstance(edited, dict) and isinstance(original, dict):
        return {name: unmasked(item, original.get(name)) for name, item in edited.items()}
    if isinstance(edited, list) and isinstance(original, list) and len(edited) == len(original):
        pairs = zip(edited, original, strict=True)
        return [_unmasked_item(item, was_here, original) for item, was_here in pairs]
    return edited


def _unmasked_item(item: Any, was_here: Any, originals: list[Any]) -> Any:
    """Unmask a list's item. An item that has only moved takes its own secrets along."""
    if MASK not in strings(item):
        return item
    unchanged = (each for each in chain([was_here], originals) if unmasked(item, each) == each)
    return unmasked(item, next(unchanged, was_here))


def _below(name: str, secrets: Sequence[str]) -> list[str]:
    return [each.removeprefix(f"{name}.") for each in secrets if each.startswith(f"{name}.")]


def _values(value: Any) -> Iterator[str]:
    return (str(each) for each in scalars(value) if not isinstance(each, bool))
