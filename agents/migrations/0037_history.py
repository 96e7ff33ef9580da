import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0036_masked_calls"),
    ]

    operations = [
        migrations.CreateModel(
            name="Horizon",
            fields=[
                (
                    "tenant",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        serialize=False,
                        to="agents.tenant",
                    ),
                ),
                ("sequence", models.BigIntegerField(default=0)),
                ("previous_seal", models.CharField(default="", max_length=64)),
                ("signature", models.CharField(default="", max_length=64)),
                ("pruned_before", models.DateTimeField(null=True)),
                ("last_pruned_event", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.AddField(
            model_name="run",
            name="expired_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AlterField(
            model_name="exposure",
            name="run",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="agents.run"
            ),
        ),
        migrations.AlterField(
            model_name="success",
            name="call",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="agents.call"
            ),
        ),
    ]
