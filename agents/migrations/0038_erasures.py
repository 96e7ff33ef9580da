from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0037_history"),
    ]

    operations = [
        migrations.AddField(
            model_name="tenant",
            name="erasing",
            field=models.BooleanField(default=False),
        ),
    ]
