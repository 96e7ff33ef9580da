"""Nobody is known to be allowed to read a private snapshot that was saved without an audience."""

from typing import Any

from django.apps.registry import Apps
from django.db import migrations

NOBODY_PRESUMED = "[[], [[]]]"


def presume_nobody(apps: Apps, schema_editor: Any) -> None:
    rows = apps.get_model("memory", "Snapshot").objects.filter(private=True, audience="")
    rows.update(audience=NOBODY_PRESUMED)


class Migration(migrations.Migration):
    dependencies = [
        ("memory", "0017_audiences"),
    ]

    operations = [
        migrations.RunPython(presume_nobody, migrations.RunPython.noop),
    ]
