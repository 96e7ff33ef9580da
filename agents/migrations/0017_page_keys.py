from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from agents.migrations._addresses import digest, locate, page_of


def fill(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Give each source its page key. This table is the largest, so each row is written once."""
    sources = apps.get_model("agents", "Source").objects
    in_order, after = sources.order_by("id").values_list("id", "uri", "uri_key"), ""
    with schema_editor.connection.cursor() as cursor:
        while rows := list(in_order.filter(id__gt=after)[:2000]):
            wider = [
                (key, id) for id, uri, exact in rows if (key := _page_key(uri, exact)) != exact
            ]
            cursor.executemany("UPDATE agents_source SET page_key = %s WHERE id = %s", wider)
            after = rows[-1][0]
    sources.filter(page_key="").update(page_key=models.F("uri_key"))


def _page_key(uri: str, uri_key: str) -> str:
    """A source whose URI has been erased keeps the key of its exact URI."""
    origin, normal = locate(uri)
    return digest(page_of(origin, normal)) if digest(normal) == uri_key else uri_key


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
