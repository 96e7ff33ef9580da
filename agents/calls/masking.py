"""Secret arguments, which staff never see."""

from collections.abc import Sequence
from typing import Any

MASK = "••••••••"


def masked(value: Any, secrets: Sequence[str]) -> Any:
    """`secrets` are argument names; a dotted one reaches into objects."""
    if isinstance(value, list):
        return [masked(item, secrets) for item in value]
    if not isinstance(value, dict) or not secrets:
        return value
    return {
        name: MASK if name in secrets else masked(item, _below(name, secrets))
        for name, item in value.items()
    }


def unmasked(edited: Any, original: Any) -> Any:
    """Put the secrets back wherever a reviewer left the mask in place."""
    if edited == MASK and original is not None:
        return original
    if isinstance(edited, dict) and isinstance(original, dict):
        return {name: unmasked(item, original.get(name)) for name, item in edited.items()}
    if isinstance(edited, list) and isinstance(original, list) and len(edited) == len(original):
        return [unmasked(*pair) for pair in zip(edited, original, strict=True)]
    return edited


def _below(name: str, secrets: Sequence[str]) -> list[str]:
    return [each.removeprefix(f"{name}.") for each in secrets if each.startswith(f"{name}.")]
