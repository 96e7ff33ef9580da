from datetime import timedelta

import pytest
from django.test import Client

from agents.api.throttle import REPORTS
from agents.errors import Forbidden, Invalid
from agents.identity import keys, scopes
from agents.models import Key
from tests.support.cast import Api


def scoped(acme, role, *names):
    return Api(keys.create_key(actor=acme.operator, role=role, name=role, scopes=names)[1])


def test_a_scoped_key_works_only_in_its_part(acme):
    api = scoped(acme, "agent", "memory")
    run = api.run()
    run.post("recall", query="anything")
    assert run.call("calculate", expect=403).code == "out_of_scope"
    api.post("/render", 403, markdown="a")


def test_a_scope_adds_nothing_to_a_role(acme):
    assert scoped(acme, "reviewer", "audit").get("/audit", 403).code == "forbidden"


def test_an_audit_collector_cannot_quarantine(acme, run):
    api = scoped(acme, "security", "audit")
    assert api.get("/audit").entries
    assert api.post("/quarantines", 403, run=run.id, reason="x").code == "out_of_scope"


def test_a_new_operation_is_closed_to_every_scope():
    with pytest.raises(Forbidden):
        scopes.require(list(scopes.SCOPES), "added_next_year")


def test_a_key_that_can_start_a_run_can_always_report_to_it():
    for scope in scopes.SCOPES.values():
        assert "start_run" not in scope.operations or scope.operations >= REPORTS


def test_every_operation_is_in_some_scope_and_scopes_name_no_other(db):
    paths = Client().get("/api/v1/openapi.json").json()["paths"]
    real = {each["operationId"] for methods in paths.values() for each in methods.values()}
    assert {name for scope in scopes.SCOPES.values() for name in scope.operations} == real


@pytest.mark.parametrize("terms", [{"scopes": ["review"]}, {"scopes": [""]}, {"rate_limit": 0}])
def test_terms_that_make_no_sense_make_no_key(acme, terms):
    with pytest.raises(Invalid):
        keys.create_key(actor=acme.operator, role="agent", name="a", **terms)
    assert not Key.objects.exists()


def test_rotation_never_widens_a_key(acme):
    terms = {"scopes": ["render"], "rate_limit": 7}
    old, _ = keys.create_key(actor=acme.operator, role="agent", name="a", **terms)
    new, _ = keys.rotate_key(actor=acme.operator, key=old, grace=timedelta())
    assert {"scopes": new.scopes, "rate_limit": new.rate_limit} == terms
