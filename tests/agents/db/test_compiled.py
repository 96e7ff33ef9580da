import pytest
from django.db import DatabaseError, connection, transaction

from agents.db import prepared
from agents.db.compiled import compiled, insert, update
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


def test_an_argument_given_by_name_is_refused_rather_than_ignored(db):
    with pytest.raises(TypeError, match="by position"):
        compiled(lambda id="": Run.objects.filter(id=id))(id="1")


def test_a_builders_own_constants_stay_text(acme):
    task = "100% o'clock %s"
    wanted = acme.agent.run(task=task)
    acme.agent.run(task="another")
    with_task = compiled(lambda tenant_id: Run.objects.filter(tenant_id=tenant_id, task=task))

    assert [run.id for run in with_task(acme.tenant.id)] == [wanted.id]


@pytest.mark.postgresql
def test_postgresql_plans_a_statement_once_and_again_after_a_rollback(acme, run):
    by_id = compiled(lambda id: Run.objects.filter(id=id, depth__lt=4321))

    def times_prepared():
        with connection.cursor() as cursor:
            cursor.execute("SELECT count(*) FROM pg_prepared_statements WHERE statement ~ '4321'")
            return cursor.fetchone()[0]

    assert [len(by_id(id)) for id in (run.id, "run_other", run.id)] == [1, 0, 1]
    assert times_prepared() == 1
    with pytest.raises(DatabaseError), transaction.atomic():
        prepared.execute("SELECT 1 / %s", [0])
    assert len(by_id(run.id)) == times_prepared() == 1
