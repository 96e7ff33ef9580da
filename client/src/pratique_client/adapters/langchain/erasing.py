"""Blotting erased words out of a thread's checkpoints.

The service finds erased words only in what it holds, and keeps nothing by which to find them
later. So each text that is new to a thread is copied into a snapshot, under a digest whose salt
stays in the checkpoints. After an erasure the service says which parts of the copies it blotted.
"""

import hmac
import re
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import groupby
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.serde.types import _TranscriptRef, _TranscriptWrite

from pratique_client._transport.steps import Invoke, Steps
from pratique_client.adapters import marks
from pratique_client.adapters.langchain import deciding, origins, state_texts, threads
from pratique_client.core import allowed, send
from pratique_client.runs import Run

ERASED = "pratique:erased"  # a run's mark: the id of the last erasure that changed its snapshots
USER_ERASED = "user"  # its value once all is erased
SALT, ERASURE = "pratique_salt", "pratique_erasure"  # in a checkpoint's metadata
BLOT = "\u2588"
_PIECE_CHARS = 50_000
_SNAPSHOT_CHARS = 150_000  # JSON takes up to 6 bytes for each, and a snapshot holds 1 MiB
_KEY_CHARS = 40
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_PASSAGE = re.compile(r"(?=.*[ \d]).{10,500}", re.DOTALL)  # unlikely to be elsewhere by chance


@dataclass
class Copies:
    """Which of a thread's texts the service holds, and the last erasure that the thread obeys."""

    salt: str = field(default_factory=secrets.token_hex)
    erasure: str = ""
    held: set[int] = field(default_factory=set)  # the texts' hashes
    written: list[str] = field(default_factory=list)  # by tasks, since the last checkpoint

    def save(self, run: Run, values: Mapping[str, Any]) -> Steps[str]:
        """Save snapshots that hold the texts which are new, and return the last one's id."""
        written, self.written = self.written, []
        new = [t for t in state_texts.texts_in(values).union(written) if hash(t) not in self.held]
        for state in _states(self.salt, new):
            body = {"state": state, "mask_credentials": True}
            answer = allowed((yield from send(run.session, run.path("snapshots"), body)))
        self.held.update(map(hash, new))
        return str(answer["snapshot"]["id"])


class Storage:
    """A checkpointer, through either its sync or its async methods."""

    def __init__(self, saver: BaseCheckpointSaver[Any], *, awaited: bool) -> None:
        self._saver, self._prefix = saver, "a" if awaited else ""

    def call(self, method: str, *args: Any, **options: Any) -> Steps[Any]:
        return (
            yield Invoke(partial(getattr(self._saver, self._prefix + method), *args, **options))
        )

    def checkpoints(self, thread: str) -> Steps[list[CheckpointTuple]]:
        """Return all the checkpoints of a thread, its subgraphs' too, newest first."""
        config: Any = {"configurable": {"thread_id": thread}}

        async def listed() -> list[CheckpointTuple]:
            return [each async for each in self._saver.alist(config)]

        found = yield Invoke(listed if self._prefix else lambda: [*self._saver.list(config)])
        return sorted(found, key=lambda each: each.checkpoint["id"], reverse=True)


def blot_thread(run: Run, storage: Storage, thread: str, erasure: str) -> Steps[None]:
    """Write a thread anew without the erased words, as a checkpointer cannot change one."""
    blots = (yield from run.session.get(run.path("blots")))["blots"]
    saved = yield from storage.checkpoints(thread)
    contents = []
    for each in saved:
        contents.append(((yield from _values_of(storage, each)), each.pending_writes or []))
    written = [value for _, writes in contents for *_, value in writes]
    texts = state_texts.texts_in([written, *(values for values, _ in contents)])
    salts = {str(each.metadata.get(SALT, "")) for each in saved}
    messages: dict[str, tuple[BaseMessage, BaseMessage]] = {}

    def note(old: BaseMessage, new: BaseMessage) -> None:
        new.response_metadata = {**old.response_metadata, origins.BLOTTED: True}
        if origins.FIELD in old.response_metadata:
            messages[origins.fingerprint(old)] = old, new

    blot = partial(state_texts.changed, change=_blotter(texts, salts, blots), on_message=note)
    contents = [
        (blot(values), [(task, channel, blot(value)) for task, channel, value in writes])
        for values, writes in contents
    ]
    yield from _move_marks(run, [*messages.values()])
    yield from storage.call("delete_thread", thread)
    for each, (values, writes) in zip(saved, contents, strict=True):
        yield from _put(storage, each, values, writes, erasure)


def _key(salt: str, text: str) -> str:
    return hmac.new(salt.encode(), text.encode(errors="replace"), "sha256").hexdigest()[:24]


def _states(salt: str, texts: Iterable[str]) -> Iterator[dict[str, str]]:
    """Yield the state of each snapshot that the texts need, and of one if there are none."""
    state: dict[str, str] = {}
    room = _SNAPSHOT_CHARS
    for text in texts:
        key = _key(salt, text)
        for at in range(0, len(text), _PIECE_CHARS):
            piece = _UNSTORABLE.sub(" ", text[at : at + _PIECE_CHARS])
            if len(piece) + _KEY_CHARS > room:
                yield state
                state, room = {}, _SNAPSHOT_CHARS
            state[f"{key}:{at}"] = piece
            room -= len(piece) + _KEY_CHARS
    yield state


def _blotter(
    texts: set[str], salts: set[str], blots: Mapping[str, Sequence[Sequence[int]]]
) -> Callable[[str], str]:
    """Return a function that blots a text as its copy was, and wherever it repeats those words.

    The repeats are for texts that had no copy yet, such as those of the turn that erased the words.
    """
    left: dict[str, list[str]] = {}
    erased = set()
    for text in texts:
        for key in (_key(salt, text) for salt in salts):
            for at in range(0, len(text), _PIECE_CHARS):
                for start, end in blots.get(f"{key}:{at}", ()):
                    left.setdefault(text, list(text))[at + start : at + end] = BLOT * (end - start)
                    erased.add(text[at + start : at + end])
    passages = sorted(filter(_PASSAGE.fullmatch, erased), key=len, reverse=True)

    @cache
    def blotted(text: str) -> str:
        result = "".join(left.get(text, [text]))
        for passage in passages:
            result = result.replace(passage, BLOT * len(passage))
        return result

    return lambda text: text if blotted(text) == text else blotted(text)


def _move_marks(run: Run, messages: Sequence[tuple[BaseMessage, BaseMessage]]) -> Steps[None]:
    """Give each blotted message the marks of its original, or it would taint as unknown history."""
    run_ids = yield from origins.runs_of(run.session, [old for old, _ in messages])
    for run_id in set(filter(None, run_ids)):
        own = [pair for pair, id in zip(messages, run_ids, strict=True) if id == run_id]
        keys = {
            deciding.mark_of(old, call["id"]): deciding.mark_of(new, call["id"])
            for old, new in own
            for call in (old.tool_calls if isinstance(old, AIMessage) else ())
        }
        calls = yield from marks.find(run.session, run_id, [*keys])
        moved = {keys[key]: call_id for key, call_id in calls.items()}
        moved |= {origins.fingerprint(new): "" for _, new in own}
        yield from origins.transcript_of(run.session, run_id).mark(moved)


def _values_of(storage: Storage, saved: CheckpointTuple) -> Steps[dict[str, Any]]:
    """Return a checkpoint's values, with a copy of any transcript that it only points to."""
    values = dict(saved.checkpoint["channel_values"])
    for name, ref in values.items():
        if isinstance(ref, _TranscriptRef):
            entries = (
                yield from storage.call("get_transcript", config=saved.config, ref=ref)
            ).entries
            id = secrets.token_hex(16)
            values[name] = _TranscriptWrite(
                transcript_id=id, base=0, head=ref.head, entries=entries
            )
    return values


def _put(
    storage: Storage,
    saved: CheckpointTuple,
    values: dict[str, Any],
    writes: Sequence[tuple[str, str, Any]],
    erasure: str,
) -> Steps[None]:
    place = {name: threads.setting(saved.config, name) for name in ("thread_id", "checkpoint_ns")}
    config = yield from storage.call(
        "put",
        saved.parent_config or {"configurable": place},
        {**saved.checkpoint, "channel_values": values},
        {**saved.metadata, ERASURE: erasure},
        saved.checkpoint["channel_versions"],
    )
    for order, (task, own) in enumerate(groupby(writes, lambda write: write[0])):
        pairs = [(channel, value) for _, channel, value in own]
        yield from storage.call("put_writes", config, pairs, task, f"{order:06}")
