"""Following superseded records to the ones that replaced them, in one query for any chain."""

from collections.abc import Sequence
from datetime import datetime

from django.db import connection

_CHAINS = """
    WITH RECURSIVE link(id, next) AS (
        SELECT id, superseded_by FROM memory_record WHERE id IN ({ids})
        UNION
        SELECT later.id, later.superseded_by FROM link CROSS JOIN memory_record later
        WHERE later.id = link.next AND later.superseded_at <= %s
    ) SELECT id, next FROM link WHERE next <> ''
"""


def at(moment: datetime, superseded: Sequence[str]) -> dict[str, str]:
    """Map each superseded record to the last of its successors at that moment."""
    with connection.cursor() as cursor:
        sql = _CHAINS.format(ids=", ".join(["%s"] * len(superseded)))
        cursor.execute(sql, [*superseded, connection.ops.adapt_datetimefield_value(moment)])
        following = dict(cursor.fetchall())
    last: dict[str, str] = {}
    for id in superseded:
        chain = []
        while id in following:
            chain.append(id)
            id = following.pop(id)
        last |= dict.fromkeys(chain, last.get(id, id))
    return {id: last[id] for id in superseded if id in last}
