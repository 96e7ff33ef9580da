"""Masking what is already stored: credentials, and arguments that a label has since made secret."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import TypeVar

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents import limits
from agents.db import locks
from agents.db.bulk import chunks
from agents.masking import credentials, echoes, finished_calls
from agents.masking.arguments import secret_values
from agents.masking.spellings import Secrets
from agents.models import Call, Run, Source, Tool
from agents.worker.time_slices import Pace, run_for
from memory.erasure import citations, row_redaction
from memory.search import index

BATCH = 50  # calls or sources; the tenant's other work waits while they are masked

Row = TypeVar("Row", Source, Call)


def mask_earlier_results() -> bool:
    """Mask one batch for each tool that needs it, and return whether any has more."""
    tools = Tool.objects.exclude(unmasked_after="")
    return any([_mask_batch(tool) for tool in tools])  # noqa: C419 - all must run


def mask_earlier_credentials() -> bool:
    """Mask unmasked sources and finished calls for a time slice. Return whether any are left."""
    sources = Source.objects.filter(masked=None).select_related("call", "run")
    calls = Call.objects.filter(masked=None, finished_at__isnull=False).select_related(
        "run__tenant"
    )
    more = run_for(1, _mask_some(sources, _mask_source))
    return run_for(1, _mask_some(calls, _mask_finished_call)) or more


def drop_sealed() -> None:
    """Delete the encrypted credentials of sources and calls, once their time is up."""
    since = timezone.now() - timedelta(seconds=limits.SEALED_SECONDS)
    sources = Source.objects.exclude(sealed="").filter(created_at__lt=since)
    for old in (sources, Call.objects.exclude(sealed="").filter(finished_at__lt=since)):
        if old.exists():  # on SQLite, even an idle UPDATE takes the one write lock
            old.update(sealed="")


def _mask_some(unmasked: QuerySet[Row], mask: Callable[[Row], None]) -> Iterator[None]:
    unmasked, pace = unmasked.order_by("id"), Pace(most=BATCH)
    while tenant_id := unmasked.values_list("tenant", flat=True).first():
        credentials.scanner()  # before the lock, as it can take seconds
        with pace.transaction() as size:
            locks.exclusive(tenant_id)  # or this could write back text that was just erased
            ids = list(unmasked.values_list("id", flat=True)[:size])
            for row in unmasked.filter(id__in=ids, tenant_id=tenant_id):
                mask(row)
        yield


def _mask_finished_call(call: Call) -> None:
    finished_calls.mask(call)
    call.receipt = echoes.masked_receipt(call, call.receipt, Secrets([]))
    call.save(update_fields=["arguments", "content", "as_written", "receipt", "masked", "sealed"])


def _mask_source(source: Source) -> None:
    """Mask a source, with its run's task and the records that cite it."""
    found = credentials.mask(source)
    credentials.seal(source, found)
    source.save(update_fields=["text", "uri", "digest", "masked", "sealed"])
    if (task := credentials.masked(source.run.task)) != source.run.task:
        Run.objects.filter(id=source.run_id).update(task=task)
    if found:
        for ids in chunks(citations.descendants([source.id]), index.BATCH):
            row_redaction.records(dict.fromkeys(ids, Secrets(found.values())))


def _mask_batch(tool: Tool) -> bool:
    names = tool.label.secret_arguments
    calls = Call.objects.filter(tenant_id=tool.tenant_id, tool=tool.name)
    calls = calls.exclude(dispatched_at=None)
    later = calls.filter(id__gt=tool.unmasked_after).order_by("id").values_list("id", flat=True)
    ids = list(later[:BATCH]) if names else []
    with transaction.atomic():
        if ids:
            locks.exclusive(tool.tenant_id)  # or this could write back text that was just erased
        for call in calls.filter(id__in=ids):
            if values := secret_values(call.arguments, names):
                _mask_call(call, Secrets(values))
        # If the label changed meanwhile, that reset the cursor to the start: do not overwrite it.
        unchanged = Tool.objects.filter(id=tool.id, label_version=tool.label_version)
        unchanged.update(unmasked_after=ids[-1] if ids else "")
    return bool(ids)


def _mask_call(call: Call, secrets: Secrets) -> None:
    sources = list(call.sources.all())
    echoes.mask(call, sources, secrets)
    for source in sources:
        source.save(update_fields=["text", "uri", "digest"])
    call.receipt = echoes.masked_receipt(call, call.receipt, secrets)
    call.save(update_fields=["echoes", "receipt"])
    for ids in chunks(citations.descendants(source.id for source in sources), index.BATCH):
        row_redaction.records(dict.fromkeys(ids, secrets))
