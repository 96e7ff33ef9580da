from django.db import migrations

import agents.models.base


class Migration(migrations.Migration):
    dependencies = [
        ("memory", "0016_fill_exposure_logs"),
    ]

    operations = [
        migrations.AddField(
            model_name="record",
            name="audience",
            field=agents.models.base.AudienceField(default=""),
        ),
        migrations.AddField(
            model_name="snapshot",
            name="audience",
            field=agents.models.base.AudienceField(default=""),
        ),
    ]
