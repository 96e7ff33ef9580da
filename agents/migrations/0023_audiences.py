import functools

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import agents.ids
import agents.models.base


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0022_index_exposure_logs"),
    ]

    operations = [
        migrations.AddField(
            model_name="agent",
            name="unattended",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="call",
            name="audience",
            field=agents.models.base.AudienceField(default=""),
        ),
        migrations.AddField(
            model_name="run",
            name="addresses",
            field=agents.models.base.JsonText(default=list),
        ),
        migrations.AddField(
            model_name="run",
            name="audience",
            field=agents.models.base.AudienceField(default=""),
        ),
        migrations.AddField(
            model_name="run",
            name="branch_of",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="branches",
                to="agents.run",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="unattended",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="source",
            name="audience",
            field=agents.models.base.AudienceField(default=""),
        ),
        migrations.AddField(
            model_name="source",
            name="own_audience",
            field=agents.models.base.JsonText(null=True),
        ),
        migrations.AddField(
            model_name="source",
            name="withheld",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="storetotal",
            name="audience",
            field=agents.models.base.AudienceField(default=""),
        ),
        migrations.AddField(
            model_name="storewrite",
            name="audience",
            field=agents.models.base.AudienceField(default=""),
        ),
        migrations.AddField(
            model_name="tenant",
            name="audiences_version",
            field=agents.models.base.IdField(default="", max_length=32),
        ),
        migrations.CreateModel(
            name="NamedAudience",
            fields=[
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "id",
                    agents.models.base.IdField(
                        default=functools.partial(agents.ids.new_id, *("aud",), **{}),
                        editable=False,
                        max_length=32,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("name", models.CharField(max_length=64)),
                ("members", agents.models.base.JsonText(default=list)),
                ("address", models.CharField(default="", max_length=254)),
                (
                    "tenant",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="agents.tenant",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("tenant", "name"), name="audience_name")
                ],
            },
        ),
    ]
