"""How the queue's pages slow with ten times the rows.

pytest -s tests/benchmarks/queue_size.py [--database=postgresql]
"""

import time

from django.db import connection

from agents.calls.groups import save_group
from agents.ids import new_id
from agents.models import Call
from tests.console.people import Visitor

SIZES = (500, 5000)


def test_queue_size(acme, tainted):
    staff = Visitor(acme, ["reviewer"])
    save_group(actor=acme.operator, name="Mail", members=[staff.member.id], tools=["send_email"])
    first = tainted.send()
    fields = Call.objects.values().get(id=first.id)
    paths = {"list": "queue/", "mine": "queue/?show=mine", "card": f"queue/{first.id}/"}
    timings = {name: [] for name in paths}
    for size in SIZES:
        ids = [new_id("call") for _ in range(size - Call.objects.count())]
        Call.objects.bulk_create(Call(**fields | {"id": id, "digest": id}) for id in ids)
        with connection.cursor() as cursor:
            cursor.execute("ANALYZE")
        for name, path in paths.items():
            timings[name].append(min(_seconds(staff, path) for _ in range(5)))
    for name, (few, many) in timings.items():
        print(f"\n{name}: {few * 1000:.0f} ms, then {many * 1000:.0f} ms: {many / few:.2f}x")


def _seconds(staff, path):
    start = time.perf_counter()
    response = staff.http.get(staff.url(path))
    took = time.perf_counter() - start
    assert response.status_code == 200
    return took
