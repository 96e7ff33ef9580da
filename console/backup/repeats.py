"""Following a call that expired or was cancelled after the backup, and was requested again.

The new request has an id of its own, so whoever looks for the old id finds that nothing was sent.
"""

from agents import audit
from agents.gate.decision import REREQUESTED
from agents.models import Restore
from console.backup.log import Entry

Request = tuple[str, str]  # a run, and the keyed digest of a call's tool and arguments


class Repeats:
    """Matches a repeat to its original by run and digest, as the log does not link the two."""

    def __init__(self, restore: Restore) -> None:
        self._requests: dict[str, Request] = {}
        self._waiting: dict[Request, set[str]] = {}
        for id, run, digest in restore.doubts.values_list("call_id", "call__run", "call__digest"):
            self._add(id, (run, audit.keyed(digest)), {id})

    def follow(self, entry: Entry) -> None:
        """Note a log entry. Call this for every entry, in order."""
        id, detail = entry.subject, entry.detail
        if entry.action == "call.decided" and detail["rule"] == REREQUESTED.rule:
            if (request := (detail["run"], detail["digest"])) in self._waiting:
                self._requests[id] = request
        elif entry.action == "call.edited" and id in self._requests:
            self._add(id, (self._requests[id][0], detail["digest"]), self.originals(id))

    def originals(self, call_id: str) -> set[str]:
        """Return the ids of all the calls, waiting in the backup, that this call may repeat."""
        request = self._requests.get(call_id)
        return set(self._waiting[request]) if request else set()

    def _add(self, call_id: str, request: Request, originals: set[str]) -> None:
        self._requests[call_id] = request
        self._waiting.setdefault(request, set()).update(originals)
