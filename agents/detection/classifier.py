"""The operator's own detector, in a process of its own.

A thread could not be stopped when it hangs, and a crash in a model's native code would take the
worker along, with its sends. Only numbers and fixed phrases come back, so no text can be stored.
"""

import multiprocessing
import operator
import os
import pkgutil
import signal
import time
from contextlib import suppress
from itertools import islice
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from agents import limits

_PAUSE_SECONDS = 60  # before a model that failed to load is tried again


class ClassifierFailed(Exception):
    """The classifier gave no answer. The message never quotes a source."""


class Classifier:
    """Calls the function at a dotted path, in a child process. It is not thread-safe."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._process: BaseProcess | None = None
        self._loaded = False
        self._not_before = 0.0

    def ready(self, *, within: float) -> bool:
        """Start the process if need be, and return whether the model loaded `within` seconds."""
        if self._process and self._loaded and not self._process.is_alive():
            self.stop()
        if self._process is None:
            if time.monotonic() < self._not_before:
                return False
            self._start()
        if not self._loaded and self._pipe.poll(within):
            try:
                self._receive()
            except ClassifierFailed:
                self.stop()
                self._not_before = time.monotonic() + _PAUSE_SECONDS
                raise
            self._loaded = True
        return self._loaded

    def __call__(self, text: str) -> list[tuple[int, int]]:
        with suppress(OSError):  # the process has died, which `_receive` reports
            self._pipe.send(text)
        if not self._pipe.poll(limits.CLASSIFIER_SECONDS):
            self.stop()
            raise ClassifierFailed(f"it took more than {limits.CLASSIFIER_SECONDS} seconds")
        return list(self._receive())

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()
            self._pipe.close()
        self._process, self._loaded = None, False

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(self._path, theirs), daemon=True)
        with theirs:
            process.start()
        self._process = process

    def _receive(self) -> Any:
        try:
            answer = self._pipe.recv()
        except (EOFError, OSError):
            self.stop()
            raise ClassifierFailed("its process died") from None
        if isinstance(answer, str):
            raise ClassifierFailed(answer)
        return answer


def _serve(path: str, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the worker stops this process
    os.nice(10)
    with suppress(EOFError, OSError):  # the worker has gone
        try:
            classify = pkgutil.resolve_name(path)
        except Exception as error:  # noqa: BLE001 - the operator's code may raise anything
            pipe.send(f"{path} could not be loaded: {error!r}")
            return
        pipe.send(None if callable(classify) else f"{path} is not a function")
        while True:
            pipe.send(_answer(classify, pipe.recv()))


def _answer(classify: Any, text: str) -> list[tuple[int, int]] | str:
    try:
        found = islice(classify(text), limits.FINDING_SPANS)
        spans = [(operator.index(start), operator.index(end)) for start, end in found]
    except Exception as error:  # noqa: BLE001 - the operator's code may raise, and quote the text
        return f"it raised {type(error).__name__}, or did not return (start, end) pairs"
    inside = all(0 <= start < end <= len(text) for start, end in spans)
    return spans if inside else "it returned a span outside the text"
