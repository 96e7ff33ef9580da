from django.db import connection


def places_holding(text):
    """Each table, of whatever app or index, in which any row holds `text`."""
    found = []
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {connection.ops.quote_name(table)}")
            if any(text.casefold() in str(row).casefold() for row in cursor.fetchall()):
                found.append(table)
    return found
