"""The SQL that a block runs. Django's own log has no text for a prepared statement."""

from contextlib import contextmanager

from django.db import connection


@contextmanager
def statements():
    made = []

    def note(execute, sql, *rest):
        made.append(sql)
        return execute(sql, *rest)

    with connection.execute_wrapper(note):
        yield made
