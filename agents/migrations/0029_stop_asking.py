from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0028_grants"),
    ]

    operations = [
        migrations.AddField(
            model_name="vote",
            name="stop_asking",
            field=models.BooleanField(default=False),
        ),
    ]
