"""Facts to erase, and the ways to erase them or let them expire."""

import json
from datetime import timedelta

from django.utils import timezone

from agents.models import Call, Run, Source
from memory.erasure import large, retention, targets
from memory.importing import batches, parse
from memory.models import Record, Retention, Snapshot
from tests.memory.cast import PAGE

SECRET = "Zugzwang"
FACT = f"The user's diagnosis is {SECRET} syndrome."
NEWS = "The vendor raises its prices in spring."


def erase(acme, **target):
    return acme.security.post("/erasures", reason="Asked to.", **target)


def share(run, page):
    """Fetch a public page, and note its news in the shared namespace."""
    source = run.use("web_fetch", {"url": PAGE}, output=page)
    return run.propose("observation", source=source, passage=NEWS, namespace="research")


def import_shared(acme, rows, name="team.jsonl"):
    data = "\n".join(json.dumps({"user_id": user, "text": text}) for user, text in rows).encode()
    contents = parse.read(data, name=name)
    return batches.start(actor=acme.operator, contents=contents, file_name=name, shared="research")


def age(days=31):
    for model in (Run, Source, Call, Snapshot, Record):
        model.objects.update(created_at=timezone.now() - timedelta(days=days))


def sweep():
    Retention.objects.update(due_at=timezone.now())
    while retention.apply_due():
        pass


def as_if_large(monkeypatch):
    """Make every erasure a large one, which a waiting request carries out itself."""
    monkeypatch.setattr(targets, "is_small", lambda _: False)
    monkeypatch.setattr(large, "PATIENCE", (timedelta(), timedelta()))
    monkeypatch.setattr(large, "PART", 2)
