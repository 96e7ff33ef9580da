from django.apps.registry import Apps
from django.conf import settings
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.utils.crypto import salted_hmac

from agents.migrations._addresses import digest, locate, page_of, site_of


def widen(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Make each watch on an exact URI or origin a watch on its page or site."""
    cases = apps.get_model("memory", "Case").objects
    for case in cases.filter(target_kind__in=["uri", "origin"]):
        if case.target_kind == "uri":
            page = page_of(*locate(case.target))
            kind, exact, wide = "uri_key", digest(case.target), digest(page)
        else:
            kind, exact, wide = "origin", case.target, site_of(case.target)
        watches = case.watches.filter(key=_watch_key(case.tenant_id, kind, exact))
        watches.update(key=_watch_key(case.tenant_id, kind, wide))


def _watch_key(tenant_id: str, kind: str, value: str) -> str:
    text = f"{tenant_id} {kind} {value}"
    return salted_hmac("pratique.audit", text, settings.DIGEST_KEY, algorithm="sha256").hexdigest()


class Migration(migrations.Migration):
    dependencies = [("memory", "0013_whose_and_when_restated"), ("agents", "0017_page_keys")]

    operations = [migrations.RunPython(widen, migrations.RunPython.noop)]
