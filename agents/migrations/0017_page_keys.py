from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from agents.gate import urls
from agents.text import digest


def fill(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """A source whose URI has been erased keeps the key of its exact URI."""
    sources = apps.get_model("agents", "Source").objects
    sources.update(page_key=models.F("uri_key"))
    after = ""
    while rows := list(sources.filter(id__gt=after).order_by("id").only("uri", "uri_key")[:2000]):
        intact = [row for row in rows if digest(urls.locate(row.uri)[1]) == row.uri_key]
        for row in intact:
            row.page_key = digest(urls.page_of(row.uri))
        changed = [row for row in intact if row.page_key != row.uri_key]
        sources.bulk_update(changed, ["page_key"], batch_size=200)
        after = rows[-1].id
    # PostgreSQL cannot alter a table while checks on its changed rows are pending.
    schema_editor.connection.check_constraints()


class Migration(migrations.Migration):
    dependencies = [("agents", "0016_sealed_forms")]

    operations = [
        migrations.RemoveIndex(model_name="source", name="source_by_uri"),
        migrations.AddField(
            model_name="source",
            name="page_key",
            field=models.CharField(default="", max_length=64),
        ),
        migrations.RunPython(fill, migrations.RunPython.noop),
        migrations.AddIndex(
            model_name="source",
            index=models.Index(fields=["tenant", "page_key", "created_at"], name="source_by_page"),
        ),
    ]
