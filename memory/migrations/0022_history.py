from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0037_history"),
        ("memory", "0021_personal_facts"),
    ]

    operations = [
        migrations.AddField(
            model_name="retention",
            name="history_days",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="retention",
            name="prune_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddIndex(
            model_name="record",
            index=models.Index(
                condition=models.Q(("source__isnull", False)),
                fields=["source"],
                name="record_by_source",
            ),
        ),
        migrations.AddIndex(
            model_name="record",
            index=models.Index(
                condition=models.Q(("call__isnull", False)), fields=["call"], name="record_by_call"
            ),
        ),
    ]
