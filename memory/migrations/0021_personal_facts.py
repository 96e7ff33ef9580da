from typing import Any

from django.apps.registry import Apps
from django.db import migrations, models
from django.db.models import Exists, OuterRef, Q


def give_facts_the_users_authority(apps: Apps, schema_editor: Any) -> None:
    """An observation of a user's message that does not taint is outside quotation and pastes."""
    Record, Source = apps.get_model("memory", "Record"), apps.get_model("agents", "Source")
    copied = Source.objects.filter(
        run__lock=OuterRef("run__lock"), trusted=False, text__icontains=OuterRef("text")
    )
    facts = Record.objects.filter(
        Q(run__tainted=False) | ~Exists(copied),
        kind="observation",
        state="active",
        taints=False,
        dispute=None,
        namespace__user__isnull=False,
        source__kind="user_message",
        source__run__parent=None,
        source__run__branch_of=None,
        source__run__planner=None,
    )
    Record.objects.filter(id__in=facts.values("id")).update(authority="user")


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0035_source_said_at"),
        ("memory", "0020_record_sitting"),
    ]

    operations = [
        migrations.AddField(model_name="record", name="about", field=models.TextField(default="")),
        migrations.RemoveIndex(model_name="record", name="held_record"),
        migrations.AddIndex(
            model_name="record",
            index=models.Index(
                condition=models.Q(("awaits", ""), _negated=True),
                fields=["tenant", "id"],
                name="awaiting_record",
            ),
        ),
        migrations.RunPython(give_facts_the_users_authority, migrations.RunPython.noop),
    ]
