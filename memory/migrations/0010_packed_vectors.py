from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

import memory.models.search


def embed_again(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Vectors derive from the entries' text, so workers make them anew."""
    apps.get_model("memory", "Embedding").objects.all().delete()
    apps.get_model("memory", "SearchEntry").objects.exclude(embedded_by="").update(embedded_by="")


def keep_vectors_inline(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """A search reads every vector of a namespace, and would look up each one that was TOASTed."""
    if schema_editor.connection.vendor == "postgresql":
        schema_editor.execute("ALTER TABLE memory_embedding SET (toast_tuple_target = 8160)")


class Migration(migrations.Migration):
    dependencies = [
        ("memory", "0009_indexes_for_cases"),
    ]

    operations = [
        migrations.RunPython(embed_again, migrations.RunPython.noop),
        migrations.AddField(
            model_name="embedding",
            name="packed",
            field=models.BinaryField(default=b""),
            preserve_default=False,
        ),
        migrations.AlterField(
            model_name="embedding",
            name="vector",
            field=memory.models.search.VectorField(null=True),
        ),
        migrations.RunPython(keep_vectors_inline, migrations.RunPython.noop),
    ]
