"""Put each run's exposures in a log, sharing one wherever a run had a copy of another's.

Positions stay as they are, so calls, records, snapshots and store writes only gain their log.
"""

from collections import defaultdict
from itertools import groupby, product
from typing import Any

from django.apps.registry import Apps
from django.db import migrations
from django.db.models import F, Max, OuterRef, Q, Subquery

from agents.ids import new_id


def fill(apps: Apps, schema_editor: object) -> None:
    run, exposure, call, write, mark, plan = (
        apps.get_model("agents", name)
        for name in ("Run", "Exposure", "Call", "StoreWrite", "Mark", "Plan")
    )
    run.objects.filter(conversation="").update(conversation=F("family"))
    run.objects.update(log=F("id"))
    exposure.objects.update(log=F("run"))
    reads = _store_reads(apps)
    _share_logs(run, exposure)
    own = run.objects.filter(id=OuterRef("run"))
    for model in (call, write):
        model.objects.update(log=Subquery(own.values("log")))
    for rows in (mark.objects, plan.objects.filter(standing=None)):
        rows.update(lock=Subquery(own.values("lock")))
    for entry in reads:
        entry.from_log = run.objects.values_list("log", flat=True).get(id=entry.run_id)
    exposure.objects.bulk_create(reads)
    _total_stores(apps)


def _share_logs(run: Any, exposure: Any) -> None:
    """Move each run to the log of its parent or earlier turn, if one list begins with the other."""
    linked = run.objects.filter(lock__in=run.objects.filter(linked=True).values("lock"))
    rows = list(linked.order_by("lock", "id").values_list("lock", "id", "parent", "continues"))
    for _, related in groupby(rows, key=lambda row: row[0]):
        log_of: dict[str, str] = {}
        logs: dict[str, list[tuple[str, bool]]] = {}
        for _, id, parent, continues in related:
            own = exposure.objects.filter(run=id)
            seen = list(own.order_by("position").values_list("ref", "indirect"))
            log = log_of.get(parent or continues, "")
            shared = min(len(seen), len(logs.get(log, ())))
            if not log or seen[:shared] != logs[log][:shared]:
                log_of[id], logs[id] = id, seen
                continue
            own.filter(position__lte=shared).delete()
            own.update(log=log)
            run.objects.filter(id=id).update(log=log)
            log_of[id] = log
            logs[log] += seen[shared:]


def _store_reads(apps: Apps) -> list[Any]:
    """Return an entry for each call that read a store: all its run had seen by its result."""
    call, exposure, label = (
        apps.get_model("agents", name) for name in ("Call", "Exposure", "LabelVersion")
    )
    labels = label.objects.values_list("tenant", "tool__name", "fields")
    entries = []
    for tenant, tool in {(tenant, tool) for tenant, tool, given in labels if given.get("reads")}:
        read = Q(dispatched_at__isnull=False) | ~Q(content={})
        for each in call.objects.filter(read, tenant=tenant, tool=tool).iterator():
            seen = exposure.objects.filter(run=each.run_id)
            if result := seen.filter(ref=each.result_id or "").first():
                seen = seen.filter(position__lt=result.position)
            elif each.finished_at and each.state != "unknown":
                seen = seen.filter(created_at__lte=each.finished_at)
            if (end := seen.aggregate(end=Max("position"))["end"] or 0) > each.position:
                about = {"run_id": each.run_id, "ref": each.id, "created_at": each.created_at}
                entries.append(
                    exposure(log=each.id, position=1, from_position=end, indirect=True, **about)
                )
    return entries


def _total_stores(apps: Apps) -> None:
    write, total, exposure = (
        apps.get_model("agents", name) for name in ("StoreWrite", "StoreTotal", "Exposure")
    )
    by_key = defaultdict(list)
    for row in write.objects.order_by("id").iterator():
        folders = ["", *(row.item[:end] for end in range(1, len(row.item), 8))] if row.item else []
        items = [row.item, *(folder + "*" for folder in folders)]
        for key in product([row.tenant_id], [row.store], {row.user, row.user and "*"}, items):
            by_key[key].append(row)
    for (tenant, store, user, item), rows in by_key.items():
        log = new_id("log")
        total.objects.create(
            tenant_id=tenant,
            store=store,
            user=user,
            item=item,
            log=log,
            position=len(rows),
            tainted=any(row.tainted for row in rows),
            private=any(row.private for row in rows),
            tainted_by=next((row.run_id for row in rows if row.tainted), ""),
            count=sum(row.count for row in rows),
            last_write=rows[-1].id,
            written_at=max(row.written_at for row in rows),
        )
        exposure.objects.bulk_create(
            exposure(
                log=log,
                position=position,
                run_id=row.run_id,
                ref=row.run_id,
                from_log=row.log,
                from_position=row.position,
                indirect=True,
                created_at=row.written_at,
            )
            for position, row in enumerate(rows, 1)
        )


class Migration(migrations.Migration):
    dependencies = [("agents", "0020_exposure_logs")]

    operations = [migrations.RunPython(fill)]
