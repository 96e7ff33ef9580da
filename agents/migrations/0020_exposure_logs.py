import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import agents.models.base


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0019_fingerprints"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="exposure",
            name="exposure_position",
        ),
        migrations.RemoveConstraint(
            model_name="exposure",
            name="exposure_once",
        ),
        migrations.AddIndex(  # only for the next migration
            model_name="exposure",
            index=models.Index(fields=["run", "position"], name="exposure_by_run"),
        ),
        migrations.CreateModel(
            name="StoreTotal",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("log", agents.models.base.IdField(default="", max_length=32)),
                ("position", models.PositiveIntegerField(default=0)),
                ("tainted", models.BooleanField(default=False)),
                ("private", models.BooleanField(default=False)),
                ("store", models.CharField(max_length=128)),
                ("user", agents.models.base.IdField(max_length=32)),
                ("item", models.CharField(max_length=160)),
                ("count", models.PositiveIntegerField(default=0)),
                ("last_write", models.PositiveBigIntegerField(default=0)),
                ("written_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("tainted_by", agents.models.base.IdField(default="", max_length=32)),
            ],
        ),
        migrations.RenameField(
            model_name="run",
            old_name="circle",
            new_name="lock",
        ),
        migrations.RenameField(
            model_name="run",
            old_name="descends_from",
            new_name="conversation",
        ),
        migrations.AddField(
            model_name="call",
            name="log",
            field=agents.models.base.IdField(default="", max_length=32),
        ),
        migrations.AddField(
            model_name="exposure",
            name="checked",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="exposure",
            name="from_log",
            field=agents.models.base.IdField(default="", max_length=32),
        ),
        migrations.AddField(
            model_name="exposure",
            name="from_position",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="exposure",
            name="log",
            field=agents.models.base.IdField(default="", max_length=32),
        ),
        migrations.AddField(
            model_name="mark",
            name="lock",
            field=agents.models.base.IdField(default="", max_length=32),
        ),
        migrations.AddField(
            model_name="plan",
            name="lock",
            field=agents.models.base.IdField(default="", max_length=32),
        ),
        migrations.AddField(
            model_name="run",
            name="log",
            field=agents.models.base.IdField(default="", max_length=32),
        ),
        migrations.AddField(
            model_name="storewrite",
            name="log",
            field=agents.models.base.IdField(default="", max_length=32),
        ),
        migrations.AddField(
            model_name="storetotal",
            name="tenant",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="agents.tenant",
            ),
        ),
        migrations.AddConstraint(
            model_name="storetotal",
            constraint=models.UniqueConstraint(
                fields=("tenant", "store", "user", "item"), name="store_total_once"
            ),
        ),
        # Only Python defaults change, so SQLite need not copy these tables again.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField(
                    model_name="call",
                    name="position",
                    field=models.PositiveIntegerField(default=0),
                ),
                migrations.AlterField(
                    model_name="call",
                    name="private",
                    field=models.BooleanField(default=False),
                ),
                migrations.AlterField(
                    model_name="call",
                    name="tainted",
                    field=models.BooleanField(default=False),
                ),
                migrations.AlterField(
                    model_name="exposure",
                    name="run",
                    field=models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="agents.run",
                    ),
                ),
                migrations.AlterField(
                    model_name="storewrite",
                    name="position",
                    field=models.PositiveIntegerField(default=0),
                ),
                migrations.AlterField(
                    model_name="storewrite",
                    name="private",
                    field=models.BooleanField(default=False),
                ),
                migrations.AlterField(
                    model_name="storewrite",
                    name="tainted",
                    field=models.BooleanField(default=False),
                ),
            ]
        ),
    ]
