"""The append-only audit log."""

from typing import Any

from django.conf import settings
from django.db import connections, transaction
from django.db.models import QuerySet
from django.utils.crypto import salted_hmac

from agents.actors import Actor
from agents.audit import naming
from agents.db.bulk import insert_each
from agents.db.compiled import insert
from agents.models import AuditEvent, Horizon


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
_ARCHIVED = f"""EXISTS (
    SELECT 1 FROM {Horizon._meta.db_table} h
    WHERE h.tenant_id = OLD.tenant_id AND h.sequence > OLD.sequence
)"""  # noqa: S608 - a model's own name
_DELETE = f"DELETE ON {_TABLE} FOR EACH ROW"
_UPDATES = {
    "no_edit": f"UPDATE OF {_CONTENT} ON {_TABLE} FOR EACH ROW",
    "no_reseal": f"UPDATE ON {_TABLE} FOR EACH ROW WHEN (OLD.sequence IS NOT NULL)",
}
_GUARDS = {
    "sqlite": [
        statement
        for name, change in {"no_delete": f"{_DELETE} WHEN NOT {_ARCHIVED}", **_UPDATES}.items()
        for statement in (
            f"DROP TRIGGER IF EXISTS audit_{name}",
            f"CREATE TRIGGER audit_{name} BEFORE {change} "
            f"BEGIN SELECT RAISE(ABORT, {_REFUSAL}); END",
        )
    ],
    "postgresql": [
        "CREATE OR REPLACE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
        f"IF TG_OP = 'DELETE' AND {_ARCHIVED} THEN RETURN OLD; END IF; "
        f"RAISE EXCEPTION {_REFUSAL}; END $$",
        *(
            f"CREATE OR REPLACE TRIGGER audit_{name} BEFORE {change} "
            "EXECUTE FUNCTION audit_refuse()"
            for name, change in {"no_delete": _DELETE, **_UPDATES}.items()
        ),
    ],
}


def install_guards(*, using: str, **_: Any) -> None:
    """Create the append-only triggers after each migration: SQLite drops them with each ALTER."""
    connection = connections[using]
    if Horizon._meta.db_table in connection.introspection.table_names():  # else more are to come
        with transaction.atomic(using), connection.cursor() as cursor:
            for statement in _GUARDS[connection.vendor]:
                cursor.execute(statement)
