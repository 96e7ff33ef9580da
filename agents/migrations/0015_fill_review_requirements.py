"""Fill the columns of the migration before. PostgreSQL cannot alter and update in one transaction."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.models import F, OuterRef, Subquery, TextField, Value
from django.db.models.functions import Cast, Coalesce, Concat, NullIf


def fill(apps: Apps, schema_editor: object) -> None:
    calls, runs, routes, writes = (
        apps.get_model("agents", name).objects for name in ("Call", "Run", "Route", "StoreWrite")
    )
    origin = Coalesce(NullIf("descends_from", Value("")), "family", output_field=TextField())
    # Only these can be queued, now or later.
    calls.filter(state__in=["queued", "approved", "held"]).update(
        conversation=Subquery(runs.filter(id=OuterRef("run")).values_list(origin))
    )
    calls.filter(approvals_needed__gt=0).update(
        review_rules=Concat(Value('["'), "rule", Value('"]'), output_field=TextField())
    )
    route = routes.filter(tenant=OuterRef("tenant"), tool=OuterRef("tool")).values("group")
    calls.filter(state="unknown", approvals_needed=0).update(group=Subquery(route))
    calls.filter(state="unknown", group__deleted_at__isnull=False).update(group=Subquery(route))
    # The error that a person overruled stays among the call's sources, and is no longer its result.
    settled = calls.annotate(text=Cast("receipt", TextField())).filter(
        text__contains='"settled_by": ', result__kind="tool_error"
    )
    settled.update(result=None)
    # A run's task now makes it private, and with it the runs that it is linked to.
    tasked = runs.filter(planner=None).exclude(task="").values("circle")
    runs.filter(private=False, circle__in=tasked).update(private=True)
    writes.update(written_at=F("created_at"))


class Migration(migrations.Migration):
    dependencies = [("agents", "0014_review_requirements_and_places")]

    operations = [migrations.RunPython(fill)]
