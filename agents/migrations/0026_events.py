from django.db import migrations, models

import agents.models.base


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0025_presumed_audiences"),
    ]

    operations = [
        migrations.AddField(
            model_name="channel",
            name="cursor",
            field=models.CharField(default="", max_length=32),
        ),
        migrations.AddField(
            model_name="run",
            name="metadata",
            field=agents.models.base.JsonText(default=dict),
        ),
    ]
