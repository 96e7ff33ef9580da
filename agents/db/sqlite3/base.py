"""Django's SQLite backend, with a queue for the threads of one process that want to write.

SQLite's own wait is to sleep, ever longer, and try again. Threads that write one after another
would keep the database from a sleeper, such as another tenant's request.
"""

import threading
from collections import defaultdict

from django.db import OperationalError
from django.db.backends.sqlite3 import base

_writers: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)  # by file


class DatabaseWrapper(base.DatabaseWrapper):
    _turn: "threading.Lock | None" = None

    def _start_transaction_under_autocommit(self) -> None:
        turn, settings = _writers[str(self.settings_dict["NAME"])], self.settings_dict["OPTIONS"]
        if not turn.acquire(timeout=settings["timeout"]):
            raise OperationalError("database is locked")
        self._turn = turn
        try:
            super()._start_transaction_under_autocommit()  # type: ignore[misc]  # not in the stubs
        except BaseException:
            self._end_turn()
            raise

    def _set_autocommit(self, autocommit: bool) -> None:
        """Django turns autocommit back on after each commit or rollback, and before its hooks."""
        self._end_turn()
        super()._set_autocommit(autocommit)  # type: ignore[misc]  # as above

    def _close(self) -> None:
        try:
            super()._close()  # type: ignore[misc]  # as above
        finally:
            self._end_turn()

    def _end_turn(self) -> None:
        if turn := vars(self).pop("_turn", None):
            turn.release()
