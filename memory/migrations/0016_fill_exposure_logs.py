"""Give each record and snapshot its run's log, in which its position still holds."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.models import OuterRef, Subquery


def fill(apps: Apps, schema_editor: object) -> None:
    run = apps.get_model("agents", "Run").objects.filter(id=OuterRef("run"))
    for name in ("Record", "Snapshot"):
        rows = apps.get_model("memory", name).objects.exclude(run=None)
        rows.update(log=Subquery(run.values("log")))


class Migration(migrations.Migration):
    dependencies = [("memory", "0015_exposure_logs")]

    operations = [migrations.RunPython(fill)]
