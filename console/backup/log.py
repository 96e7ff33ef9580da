"""Reading the exported audit log of the period that a restore lost."""

import json
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from agents.audit import chain
from agents.errors import Invalid
from agents.models import AuditEvent, Restore

_FORKED = (
    "Entry {} differs from one that was read before: these are the logs of two installs that went "
    "on from one backup. Replay only the later one's, after a new restore if the other was applied."
)


@dataclass(frozen=True)
class Entry:
    sequence: int
    at: datetime
    actor_kind: str
    actor_name: str
    action: str
    subject: str
    detail: dict[str, Any]


def entries(restore: Restore, lines: Iterable[bytes]) -> Iterator[Entry]:
    """Yield the entries that the backup lacks, checking that each continues its hash chain.

    Exports may overlap, start earlier, and have other tenants' lines among them.
    """
    sequence, seal, last = restore.sequence, restore.seal, 0
    # Rows that no worker had sealed yet are in the backup, and come after its head in the log.
    later = AuditEvent.objects.filter(
        tenant_id=restore.tenant_id, created_at__lt=restore.created_at
    )
    kept = {_identity(chain.content(row)) for row in later.exclude(sequence__lte=sequence)}
    replayed = dict(restore.changes.values_list("sequence", "at"))
    read = array("q")  # a hash of each seal past the backup's, to tell an overlap from a fork
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        entry, claimed, covered = parse(number, line)
        if covered["tenant"] != restore.tenant_id:
            continue
        last = max(last, entry.sequence)
        if entry.sequence <= restore.sequence:
            continue
        if entry.sequence <= sequence:
            if hash(str(claimed)) != read[entry.sequence - restore.sequence - 1]:
                raise Invalid(_FORKED.format(entry.sequence))
            continue
        if entry.sequence > sequence + 1:
            raise Invalid(
                f"The log lacks entries {sequence + 1} to {entry.sequence - 1}, before line "
                f"{number}. The backup ends at entry {restore.sequence}."
            )
        sequence, seal = entry.sequence, chain.link(seal, covered)
        if claimed != seal:
            raise Invalid(
                f"Entry {sequence} (line {number}) does not carry on the backup's chain. It was "
                "altered, or the log is from another install."
            )
        if entry.subject == restore.id:
            raise Invalid("This log was exported after the restore. It takes the old install's.")
        if replayed.get(sequence, entry.at) != entry.at:
            raise Invalid(_FORKED.format(sequence))
        read.append(hash(seal))
        if _identity(covered) not in kept:
            yield entry
    if not last:
        raise Invalid("The file holds no entry of this tenant's audit log.")
    if last < restore.sequence:
        raise Invalid(
            f"The log is older than the backup: it ends at entry {last}, and the backup at "
            f"{restore.sequence}. It cannot show what was revoked since."
        )


def _identity(covered: dict[str, Any]) -> tuple[int, str]:
    return covered["id"], covered["at"]


def parse(number: int, line: bytes) -> tuple[Entry, str, dict[str, Any]]:
    try:
        covered = json.loads(line.decode("utf-8-sig"))
        sequence, seal, actor = covered.pop("sequence"), covered.pop("seal"), covered["actor"]
        if covered.keys() >= {"id", "tenant"}:
            at = datetime.fromisoformat(covered["at"])
            what = covered["action"], covered["subject"], dict(covered["detail"])
            return Entry(int(sequence), at, actor["kind"], actor["name"], *what), seal, covered
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        pass
    raise Invalid(
        f"Line {number} is not a whole entry as `pratique audit export` prints it, in UTF-8."
    )
