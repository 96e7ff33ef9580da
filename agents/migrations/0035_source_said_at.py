from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0034_marks_by_key"),
    ]

    operations = [
        migrations.AddField(
            model_name="source",
            name="said_at",
            field=models.DateTimeField(null=True),
        ),
    ]
