"""The append-only audit log."""

from typing import Any

from django.conf import settings
from django.db import connections
from django.db.models import QuerySet
from django.utils.crypto import salted_hmac

from agents.actors import Actor
from agents.audit import naming
from agents.db.bulk import insert_each
from agents.db.compiled import insert
from agents.models import AuditEvent


def event(actor: Actor, action: str, subject: str, **detail: Any) -> AuditEvent:
    """Return an unsaved row, for bulk inserts. `detail` takes ids, names and keyed digests only."""
    if names := naming.to_store(actor, subject, detail):
        detail["names"] = names
    return AuditEvent(
        tenant_id=actor.tenant_id,
        actor_kind=actor.kind,
        actor_id=actor.id,
        actor_name=actor.name,
        action=action,
        subject=subject,
        detail=detail,
    )


def record(actor: Actor, action: str, subject: str, **detail: Any) -> None:
    """Write an audit row. Call this inside the transaction that makes the change."""
    insert(event(actor, action, subject, **detail))


def record_each(actor: Actor, action: str, rows: QuerySet[Any], **detail: Any) -> int:
    """Write an audit row about each of `rows` without loading them, and return how many."""
    return insert_each(event(actor, action, "", **detail), "subject", rows.values("id"))


def record_all(events: list[AuditEvent]) -> None:
    insert(*events)


def keyed(value: str) -> str:
    """Return a digest that nobody can test guesses against without the install's secret."""
    return salted_hmac("pratique.audit", value, settings.DIGEST_KEY, algorithm="sha256").hexdigest()


_TABLE = AuditEvent._meta.db_table
_REFUSAL = "'the audit log is append-only'"
_CONTENT = ", ".join(
    str(each.column) for each in AuditEvent._meta.fields if each.name not in ("sequence", "seal")
)
_GUARDED = {
    "no_delete": f"DELETE ON {_TABLE} FOR EACH ROW",
    "no_edit": f"UPDATE OF {_CONTENT} ON {_TABLE} FOR EACH ROW",
    "no_reseal": f"UPDATE ON {_TABLE} FOR EACH ROW WHEN (OLD.sequence IS NOT NULL)",
}
_GUARDS = {
    "sqlite": [
        f"CREATE TRIGGER IF NOT EXISTS audit_{name} BEFORE {change} "
        f"BEGIN SELECT RAISE(ABORT, {_REFUSAL}); END"
        for name, change in _GUARDED.items()
    ],
    "postgresql": [
        "CREATE OR REPLACE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql "
        f"AS $$ BEGIN RAISE EXCEPTION {_REFUSAL}; END $$",
        *(
            f"CREATE OR REPLACE TRIGGER audit_{name} BEFORE {change} "
            "EXECUTE FUNCTION audit_refuse()"
            for name, change in _GUARDED.items()
        ),
    ],
}


def install_guards(*, using: str, **_: Any) -> None:
    """Create the append-only triggers after each migration: SQLite drops them with each ALTER."""
    connection = connections[using]
    if _TABLE not in connection.introspection.table_names():
        return
    with connection.cursor() as cursor:
        columns = connection.introspection.get_table_description(cursor, _TABLE)
        if len(columns) == len(AuditEvent._meta.fields):  # else more migrations are to come
            for statement in _GUARDS[connection.vendor]:
                cursor.execute(statement)
