"""Nobody is known to be allowed to read the private text that was stored without an audience."""

from typing import Any

from django.apps.registry import Apps
from django.db import migrations, models

NOBODY_PRESUMED = "[[], [[]]]"


def presume_nobody(apps: Apps, schema_editor: Any) -> None:
    for name in ("Run", "Call", "Source", "StoreWrite", "StoreTotal"):
        rows = apps.get_model("agents", name).objects.filter(private=True, audience="")
        rows.update(audience=NOBODY_PRESUMED)


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0024_limits"),
    ]

    operations = [
        migrations.AddField(
            model_name="call", name="may_narrow", field=models.BooleanField(default=False)
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("may_narrow", True), ("result__isnull", True)),
                fields=["conversation"],
                name="call_without_result",
            ),
        ),
        migrations.RunPython(presume_nobody, migrations.RunPython.noop),
    ]
