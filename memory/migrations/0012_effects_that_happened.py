from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def reopen(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """An owning system's answer was kept as "stands", though no person had decided that."""
    answers = apps.get_model("memory", "Reconciliation").objects.filter(asked=True)
    answers.filter(outcome="stands").update(outcome="happened")


class Migration(migrations.Migration):
    dependencies = [("memory", "0011_revalidated_covers")]

    operations = [
        migrations.AlterField(
            model_name="reconciliation",
            name="outcome",
            field=models.CharField(
                choices=[
                    ("happened", "Happened"),
                    ("stands", "Stands"),
                    ("compensated", "Compensated"),
                    ("never_happened", "Never Happened"),
                ],
                max_length=16,
            ),
        ),
        migrations.RunPython(reopen, migrations.RunPython.noop),
    ]
