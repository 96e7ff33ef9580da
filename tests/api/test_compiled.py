import pytest

from agents.compiled import compiled, insert, update
from agents.models import AuditEvent, Run


def runs(tenant_id, ids, position):
    found = Run.objects.filter(tenant_id=tenant_id, id__in=ids, position__gte=position)
    return found.select_related("user").order_by("id")


@pytest.mark.parametrize("strangers", [0, 1, 2, 300])
def test_a_compiled_query_answers_as_the_orm_does(acme, run, tainted, strangers):
    ids = [run.id, tainted.id, *(f"it's no id {n}" for n in range(strangers))]
    fast = compiled(runs)

    for arguments in [(acme.tenant.id, ids, 0), (acme.tenant.id, ids, 1), (acme.tenant.id, [], 0)]:
        ours, theirs = fast(*arguments), list(runs(*arguments))
        assert [(r.id, r.tainted, r.created_at, r.user.name) for r in ours] == [
            (r.id, r.tainted, r.created_at, r.user.name) for r in theirs
        ]
    assert fast("another tenant", ids, 0) == []


def test_a_builder_that_alters_its_argument_is_refused(db):
    with pytest.raises(TypeError, match="unchanged"):
        compiled(lambda id: Run.objects.filter(id=f"run_{id}"))("1")


@pytest.mark.parametrize("count", [1, 3, 40])
def test_inserted_rows_get_their_own_ids(acme, count):
    rows = [AuditEvent(tenant=acme.tenant, action="x", detail={"n": n}) for n in range(count)]

    insert(*rows)

    assert [AuditEvent.objects.get(id=row.id).detail["n"] for row in rows] == list(range(count))


def test_an_update_changes_only_the_named_columns_of_one_row(run, tainted):
    row = Run.objects.get(id=run.id)
    row.position, row.task = 7, "not saved"

    update(row, "position")

    assert list(Run.objects.filter(position=7).values_list("id", "task")) == [(run.id, "")]
