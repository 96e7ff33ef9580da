from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from agents.gate import urls
from agents.text import digest
from memory.addresses import watch_key


def widen(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Make each watch on an exact URI or origin a watch on its page or site."""
    cases = apps.get_model("memory", "Case").objects
    for case in cases.filter(target_kind__in=["uri", "origin"]):
        if case.target_kind == "uri":
            kind, exact, wide = "uri_key", digest(case.target), digest(urls.page_of(case.target))
        else:
            kind, exact, wide = "origin", case.target, urls.site_of(case.target)
        watches = case.watches.filter(key=watch_key(case.tenant_id, kind, exact))
        watches.update(key=watch_key(case.tenant_id, kind, wide))
    # PostgreSQL cannot alter a table while checks on its changed rows are pending.
    schema_editor.connection.check_constraints()


class Migration(migrations.Migration):
    dependencies = [("memory", "0013_whose_and_when_restated"), ("agents", "0017_page_keys")]

    operations = [migrations.RunPython(widen, migrations.RunPython.noop)]
