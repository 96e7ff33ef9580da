"""kombu's filesystem transport, made safe for several processes.

The stock one creates a message before it fills it, so a worker can read half of one and stop,
and it moves messages through the shared temporary folder. Here both steps are one rename.
"""

import time
import uuid
from collections import defaultdict, deque
from functools import cached_property
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import filesystem, virtual
from kombu.utils.json import dumps, loads


class Channel(virtual.Channel):
    @cached_property
    def folder(self) -> Path:
        transport: Any = self.connection
        folder = Path(transport.client.transport_options["folder"])
        folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    @cached_property
    def _listed(self) -> dict[str, deque[Path]]:
        return defaultdict(deque)

    def _put(self, queue: str, message: Any, **_: Any) -> None:
        draft = self.folder / f"{time.time_ns()}-{uuid.uuid4().hex}.draft"
        draft.write_text(dumps(message))
        draft.rename(draft.with_suffix(f".{queue}.msg"))

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        # The folder is read once for a whole backlog, and not again for each message in it.
        listed = self._listed[queue]
        if not listed:
            listed += self._waiting(queue)
        while listed:
            path = listed.popleft()
            try:
                taken = path.rename(path.with_suffix(".taken"))
            except FileNotFoundError:  # another worker was first
                continue
            content = taken.read_bytes()
            taken.unlink()
            try:
                return loads(content)
            except ValueError:  # cut short by a power failure; the sweep finds its work
                continue
        raise Empty

    def _size(self, queue: str) -> int:
        return len(self._waiting(queue))

    def _purge(self, queue: str) -> int:
        paths = self._waiting(queue)
        for path in paths:
            path.unlink(missing_ok=True)
        return len(paths)

    def _waiting(self, queue: str) -> list[Path]:
        return sorted(self.folder.glob(f"*.{queue}.msg"))


class Transport(filesystem.Transport):
    Channel = Channel  # type: ignore[assignment]  # it replaces the stock channel whole
