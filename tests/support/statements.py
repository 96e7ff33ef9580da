"""The SQL that a block runs. Django's own log has no text for a prepared statement."""

from contextlib import contextmanager

from django.db import connection
from django.test.utils import CaptureQueriesContext


@contextmanager
def statements():
    made = []

    def note(execute, sql, *rest):
        made.append(sql)
        return execute(sql, *rest)

    with connection.execute_wrapper(note):
        yield made


def query_counts(person, paths):
    """How many queries each page makes when `person` opens it."""
    counts = {}
    for path in paths:
        with CaptureQueriesContext(connection) as made:
            person.get(path)
        counts[path] = len(made)
    return counts
