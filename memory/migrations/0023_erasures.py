import functools

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import agents.ids
import agents.models.base


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0038_erasures"),
        ("memory", "0022_history"),
    ]

    operations = [
        migrations.AlterField(
            model_name="watch",
            name="case",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="watches",
                to="memory.case",
            ),
        ),
        migrations.CreateModel(
            name="Erasure",
            fields=[
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "id",
                    agents.models.base.IdField(
                        default=functools.partial(agents.ids.new_id, *("ers",), **{}),
                        editable=False,
                        max_length=32,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("target", agents.models.base.IdField(max_length=32)),
                ("reason", models.CharField(max_length=64)),
                ("report", agents.models.base.JsonText(null=True)),
                ("total", models.PositiveIntegerField(default=0)),
                ("done", models.PositiveIntegerField(default=0)),
                ("holds", models.BooleanField(default=False)),
                ("worker", agents.models.base.IdField(default="", max_length=32)),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("ended_at", models.DateTimeField(null=True)),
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
        ),
        migrations.CreateModel(
            name="ErasurePart",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("action", models.CharField(max_length=16)),
                ("items", agents.models.base.JsonText()),
                (
                    "erasure",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="parts",
                        to="memory.erasure",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="erasure",
            index=models.Index(
                condition=models.Q(("ended_at", None)), fields=["id"], name="unfinished_erasure"
            ),
        ),
    ]
