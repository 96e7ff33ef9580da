from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memory", "0019_import_preview"),
    ]

    operations = [
        migrations.AddField(
            model_name="record",
            name="sitting",
            field=models.CharField(default="", max_length=16),
        ),
        migrations.AddIndex(
            model_name="record",
            index=models.Index(
                condition=models.Q(("sitting", ""), _negated=True),
                fields=["sitting", "id"],
                name="record_by_sitting",
            ),
        ),
    ]
