"""Exports of the audit log, as a restore replays them."""

import io
import json

from django.core.management import call_command


def export(cast):
    output = io.StringIO()
    call_command("audit", "export", "--tenant", cast.tenant.slug, stdout=output)
    return output.getvalue().encode().splitlines(keepends=True)


def joined(entries):
    return [json.dumps(entry).encode() for entry in entries]


def left(restore):
    return dict(restore.changes.filter(applied=False).values_list("action", "note"))
