"""Credentials in the arguments and content of a call.

They are exact while the call may run: its approver must see what would run, and its executor needs
them. They are masked as it finishes. If it may yet be requested again or get a late result, an
encrypted copy is kept for a day.
"""

import json
import re

from agents import encryption
from agents.masking.credentials import masked
from agents.models import Call

_FINAL = (Call.State.SUCCEEDED, Call.State.DENIED, Call.State.REJECTED)


def mask(call: Call) -> None:
    """Mask a finished call and its earlier versions. The caller saves the call."""
    if call.masked is None:
        given = [call.arguments, call.content, call.as_written]
        left = masked(given)
        for name, value in call.arguments.items():
            if left[0][name] != value and _is_compared(call, name):
                left[0][name] = value
        call.arguments, call.content, call.as_written = left
        call.masked = left != given
        if call.masked:
            call.sealed = encryption.encrypt(json.dumps(given), owner=call.id)
        for edit in call.edits.all() if call.edited else ():
            edit.before, edit.after = masked([edit.before, edit.after])
            edit.save(update_fields=["before", "after"])
    if call.state in _FINAL:
        call.sealed = ""


def unmask(call: Call) -> bool:
    """Put a call's credentials back, without saving it, and return whether it is now exact."""
    if text := call.sealed and encryption.decrypt(call.sealed, owner=call.id):
        call.arguments, call.content, call.as_written = json.loads(text)
        call.masked, call.sealed = None, ""
    return not call.masked


def _is_compared(call: Call, name: str) -> bool:
    """Return whether a prerequisite compares this argument with a later call's."""
    paths = ",".join(call.run.tenant.required.get(call.tool, ())).split(",")
    return any(name in (path, re.split(r"[.\[]", path)[0]) for path in paths)
