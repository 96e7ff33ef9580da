"""Finding and changing the texts in a graph's state, whatever holds them."""

import copy
import re
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import fields, is_dataclass
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.types import Send
from pydantic import BaseModel

# Fields that hold a framework's or the adapter's own words. Changing one would break the state.
_STRUCTURE = re.compile(r"type|role|status|node|call|run|tool|(\w+_)?id|signature|pratique\w*")
_ENCODED = re.compile(r"(data:[^,]*,)?[\w+/=-]{2000,}", re.ASCII)  # a file, or sealed reasoning

OnMessage = Callable[[BaseMessage, BaseMessage], None]


def texts_in(value: Any) -> set[str]:
    found: set[str] = set()

    def note(text: str) -> str:
        found.add(text)
        return text

    changed(value, note)
    return found


def changed(value: Any, change: Callable[[str], str], on_message: OnMessage | None = None) -> Any:
    """Return the value with each text changed. A part in which nothing changes is not copied.

    `on_message` is given each message that has changed, and its copy.
    """

    def walk(part: Any) -> Any:
        if type(part) is str:
            return change(part) if part and not _ENCODED.fullmatch(part) else part
        if isinstance(part, list | tuple | set | frozenset | deque):
            items = [walk(each) for each in part]
            if all(new is old for new, old in zip(items, part, strict=True)):
                return part
            return getattr(part, "_make", type(part))(items)
        is_dict = isinstance(part, dict)
        held = part if is_dict else {name: getattr(part, name) for name in _fields_of(part)}
        walked = {key: walk(each) for key, each in held.items() if not _is_structure(key, held)}
        if not (new := {key: each for key, each in walked.items() if each is not held[key]}):
            return part
        result = copy.copy(part)
        for key, each in new.items():
            (type(part).__setitem__ if is_dict else object.__setattr__)(result, key, each)
        if on_message and isinstance(part, BaseMessage):
            on_message(part, result)
        return result

    return walk(value)


def _fields_of(value: Any) -> Iterable[str]:
    if isinstance(value, BaseModel):
        skipped = ("name", "response_metadata") if isinstance(value, BaseMessage) else ()
        return [name for name in vars(value) if name not in skipped]
    if is_dataclass(value) and not isinstance(value, type):
        return [each.name for each in fields(value)]
    return ["arg"] if isinstance(value, Send) else ()


def _is_structure(key: Any, holder: dict[Any, Any]) -> bool:
    """Whether a field holds a short name, such as a message's id or the tool of a call."""
    if not (isinstance(key, str) and isinstance(holder[key], str)) or " " in holder[key]:
        return False
    return bool(_STRUCTURE.fullmatch(key)) or (
        key == "name" and "id" in holder and "type" in holder
    )
