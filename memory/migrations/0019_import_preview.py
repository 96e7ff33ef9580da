from django.db import migrations, models

import agents.models.base


class Migration(migrations.Migration):
    dependencies = [
        ("memory", "0018_presumed_audiences"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="import",
            name="running_import",
        ),
        migrations.AddField(
            model_name="import",
            name="blank",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="import",
            name="notes",
            field=agents.models.base.JsonText(default=list),
        ),
        migrations.AddField(
            model_name="import",
            name="removed",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="record",
            name="expired",
            field=models.BooleanField(default=False),
        ),
        migrations.AlterField(
            model_name="import",
            name="state",
            field=models.CharField(
                choices=[
                    ("checked", "Checked"),
                    ("running", "Running"),
                    ("finished", "Finished"),
                    ("stopped", "Stopped"),
                ],
                default="running",
                max_length=8,
            ),
        ),
        migrations.AddIndex(
            model_name="import",
            index=models.Index(
                condition=models.Q(("ended_at", None)), fields=["id"], name="unfinished_import"
            ),
        ),
    ]
