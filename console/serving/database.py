"""What Pratique needs of PostgreSQL, whatever the server's own defaults are."""

from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError, connection
from django.db.backends.base.base import BaseDatabaseWrapper

# These outrank the defaults of the server, the database and the role, and options in DATABASE_URL.
_SESSION = """
    SELECT
        -- A transaction takes a lock, then reads what the last holder wrote. At a stricter level
        -- it would read a snapshot from before it waited, and so miss a quarantine.
        set_config('default_transaction_isolation', 'read committed', false),
        -- If a crash could lose `dispatched`, a call could be sent twice. All other values wait
        -- for the disk, and differ only in how they wait for replicas.
        set_config(
            'synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false
        ),
        -- The only style of timestamp that psycopg parses.
        set_config('datestyle', 'ISO', false)
"""


def configure_session(connection: BaseDatabaseWrapper, **_: object) -> None:
    """Apply the session settings to a new connection."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(_SESSION)


def require_utf8() -> None:
    """Raise unless the database is UTF-8. Otherwise some sources could not be recorded."""
    if (encoding := server_setting("server_encoding")) not in (None, "UTF8"):
        raise ImproperlyConfigured(
            f"The database's encoding is {encoding}, and Pratique needs UTF8. Make a new one with: "
            "createdb --encoding UTF8 --template template0 NAME. If this one has data, move it "
            "with `pratique backup` and `pratique restore`."
        )


def require_writable() -> None:
    """Raise if the database takes no writes, as a standby does. No call could be decided there."""
    if server_setting("transaction_read_only") == "on":
        raise DatabaseError("it is read-only. Point DATABASE_URL at the primary server.")


def server_setting(name: str) -> str | None:
    """Return the value of one of PostgreSQL's settings, or None on SQLite."""
    if connection.vendor != "postgresql":
        return None
    with connection.cursor() as cursor:
        cursor.execute("SELECT current_setting(%s)", [name])
        return str(cursor.fetchone()[0])


def explain(error: DatabaseError) -> str:
    """Describe the error in one line."""
    return f"The database cannot be used: {' '.join(str(error).split())}"
