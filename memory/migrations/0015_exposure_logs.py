from django.db import migrations, models

import agents.models.base


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0022_index_exposure_logs"),
        ("memory", "0014_wider_watches"),
    ]

    operations = [
        migrations.AddField(
            model_name="record",
            name="log",
            field=agents.models.base.IdField(default="", max_length=32),
        ),
        migrations.AddField(
            model_name="snapshot",
            name="log",
            field=agents.models.base.IdField(default="", max_length=32),
        ),
        migrations.AddIndex(
            model_name="record",
            index=models.Index(fields=["log", "position"], name="record_by_log"),
        ),
        migrations.DeleteModel(
            name="Clearance",
        ),
        # Only Python defaults change, so SQLite need not copy these tables again.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField(
                    model_name="snapshot",
                    name="position",
                    field=models.PositiveIntegerField(default=0),
                ),
                migrations.AlterField(
                    model_name="snapshot",
                    name="private",
                    field=models.BooleanField(default=False),
                ),
                migrations.AlterField(
                    model_name="snapshot",
                    name="tainted",
                    field=models.BooleanField(default=False),
                ),
            ]
        ),
    ]
