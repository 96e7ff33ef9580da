from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0033_masked_credentials"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="mark",
            name="mark_by_lock",
        ),
        migrations.AddIndex(
            model_name="mark",
            index=models.Index(fields=["key_digest", "lock"], name="mark_by_key"),
        ),
    ]
