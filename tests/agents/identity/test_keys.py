from datetime import timedelta

import pytest
from django.utils import timezone

from agents.errors import Conflict, Forbidden
from agents.identity import keys, members
from agents.models import Key, Member, Person
from tests.support.cast import Api, RunHandle


def key_of(api):
    return Key.objects.get(hint=api.secret[:9])


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer pq_0", "Basic abc", "Bearer \xff\x00"])
def test_a_request_without_a_valid_key_gets_401(db, client, header):
    response = client.get("/api/v1/calls", headers={"Authorization": header})
    assert (response.status_code, response["WWW-Authenticate"]) == (401, "Bearer")


def test_the_secret_is_not_stored(acme):
    assert acme.agent.secret[9:] not in str(list(Key.objects.values()))


def test_a_key_rotates_under_a_live_run(acme, tainted, approved):
    _, secret = keys.rotate_key(actor=acme.operator, key=key_of(acme.agent), grace=timedelta())
    acme.agent.get(f"/runs/{tainted.id}", expect=401)
    successor = Api(secret)
    assert RunHandle(successor, tainted.id).send().decision == "review"
    assert successor.claim(approved).state == "dispatched"


def test_the_old_key_works_during_its_grace(acme, run):
    keys.rotate_key(actor=acme.operator, key=key_of(acme.agent), grace=timedelta(hours=1))
    assert run.get().state == "active"


def test_a_revoked_key_stops_at_once_and_cannot_be_rotated(acme):
    keys.revoke_key(actor=acme.operator, key=key_of(acme.agent))
    acme.agent.get("/calls", expect=401)
    with pytest.raises(Conflict):
        keys.rotate_key(actor=acme.operator, key=key_of(acme.agent), grace=timedelta())


def test_an_expired_key_is_refused(acme):
    _, secret = keys.create_key(
        actor=acme.operator, role="agent", name="old", expires_at=timezone.now()
    )
    Api(secret).get("/calls", expect=401)


def test_a_key_loses_a_role_with_its_holder(acme, queued, reviewer):
    members.set_roles(actor=acme.operator, member=Member.objects.get(id=reviewer.id), roles=[])
    acme.reviewer.approve(queued, expect=401)


def test_a_key_carries_only_one_of_its_holders_roles(acme, queued):
    acme.key("reviewer", "sam")
    acme.key("admin", "sam").approve(queued, expect=403)


def test_an_admin_cannot_make_a_key_for_a_colleague_with_a_login(admin):
    person = Person.objects.create(username="kim")
    members.add_member(actor=admin, name="kim", roles=["reviewer"], person=person)
    with pytest.raises(Conflict):
        keys.create_key(actor=admin, role="reviewer", name="kim")


def test_only_its_holder_or_an_admin_revokes_a_key(acme, reviewer):
    with pytest.raises(Forbidden):
        keys.revoke_key(actor=reviewer, key=key_of(acme.agent))
    keys.revoke_key(actor=reviewer, key=key_of(acme.reviewer))
    acme.reviewer.get("/calls", expect=401)
