"""What came with a role goes with it, and does not come back with a new one."""

import io
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.test import Client

from agents.calls.groups import save_group
from agents.errors import Conflict, Forbidden, Invalid, Problem
from agents.identity import keys, members
from agents.models import AuditEvent, Key, Member, Person, Seat
from tests.support.accounts import NEW_LOGIN
from tests.support.cast import Api
from tests.support.people import read


def command(line):
    output = io.StringIO()
    call_command(*line.split(), "--tenant", "acme", stdout=output, stderr=io.StringIO())
    return output.getvalue().strip()


def own_key(person, role):
    return Api(keys.create_own_key(actor=person.actor, role=role)[1])


def invitation(line):
    return re.search(r"/join/.*", command(f"person invite {line}"))[0]


@pytest.fixture
def kim(sign_in):
    return sign_in("reviewer", "security", name="Kim")


@pytest.fixture
def give(acme, kim):
    return lambda *roles: members.set_roles(actor=acme.operator, member=kim.member, roles=roles)


def test_a_removed_persons_key_is_revoked_for_good(staff, kim, give):
    key = own_key(kim, "reviewer")
    staff.post(f"people/{kim.member.id}/")
    assert key.secret[:9] not in staff.get("keys/").words
    assert " revoked " in command("key list")
    assert AuditEvent.objects.get(action="key.revoked").actor_name == "Sam"
    give("reviewer")
    key.get("/calls", 401)


def test_losing_one_role_of_several_takes_only_that_roles_keys(acme, kim, give):
    reviewing, security, colleagues = (
        own_key(kim, "reviewer"),
        own_key(kim, "security"),
        acme.security,
    )
    give("reviewer")
    give("reviewer", "security")
    security.get("/calls", 401)
    reviewing.get("/calls")
    colleagues.get("/calls")


def test_a_former_reviewer_leaves_their_groups_and_frees_their_calls(acme, kim, give, queued):
    group = save_group(actor=acme.operator, name="Finance", members=[kim.member.id], tools=[])
    own_key(kim, "reviewer").act("reserve", queued)
    give("reviewer")
    assert acme.reviewer.approve(queued, expect=409).code == "reserved"
    assert group.seats.exists()
    give("security")
    change = AuditEvent.objects.filter(subject=kim.member.id).last()
    assert change.detail["left_groups"] == [group.id]
    with pytest.raises(Invalid, match="Kim is not a reviewer"):
        save_group(actor=acme.operator, name="Legal", members=[kim.member.id], tools=[])
    give("reviewer")
    assert not Seat.objects.exists()
    assert acme.reviewer.approve(queued).state == "approved"


def test_a_removed_invitees_link_makes_no_login_even_after_a_new_role(staff):
    link = invitation("--name Ada --role reviewer --role admin")
    command("person set-roles --name Ada --role reviewer")
    assert "with the role reviewer." in read(Client().get(link)).words
    command("person remove --name Ada")
    page = f"people/{Member.objects.get(name='Ada').id}/"
    assert "Invited" not in staff.get(page).words
    assert "has no role" in staff.post(f"{page}invite", expect=409).words
    command("person set-roles --name Ada --role reviewer")
    read(Client().post(link, NEW_LOGIN), 404)
    assert not Person.objects.filter(username=NEW_LOGIN["username"]).exists()


def test_a_new_key_for_a_removed_name_revives_no_old_one(acme):
    old = acme.key("security", "siem")
    command("person remove --name siem")
    Api(command("key create --role security --name siem")).get("/calls")
    old.get("/calls", 401)


@pytest.mark.parametrize("kept", [[], ["reviewer"]])
def test_a_new_key_gives_no_role_back_to_a_login(kim, give, kept):
    give(*kept)
    with pytest.raises(CommandError, match="Kim has a login without the security role"):
        command("key create --role security --name Kim")
    assert Member.objects.get().roles == kept


def test_a_request_that_began_before_the_removal_gains_nothing(kim, sign_in, staff, give):
    give()
    with pytest.raises(Forbidden):
        own_key(kim, "reviewer")
    rival_admin = sign_in("admin")
    members.set_roles(actor=staff.actor, member=rival_admin.member, roles=[])
    with pytest.raises(Forbidden):
        members.set_roles(actor=rival_admin.actor, member=staff.member, roles=[])


@pytest.mark.parametrize(("name", "typed"), [("Ada", "aDA"), ("Éloïse", "éLOÏSE")])
def test_a_name_in_another_case_is_the_same_person(acme, name, typed):
    invitation(f"--name {name} --role admin")
    invitation(f"--name {typed} --role security")
    assert Api(command(f"key create --role reviewer --name {typed}")).actor.name == name
    with pytest.raises(Conflict, match=f"already has a member named {name}"):
        members.add_member(actor=acme.operator, name=typed, roles=["reviewer"])
    assert Member.objects.get().roles == ["reviewer", "admin", "security"]
    command(f"person remove --name {typed}")
    assert Member.objects.get().roles == []


def test_older_names_that_differ_only_in_case_must_be_spelled_exactly(acme):
    for name in ("Ada", "ada"):
        Member.objects.create(tenant=acme.tenant, name=name, roles=["admin"])
    with pytest.raises(CommandError, match="Ada or ada"):
        command("person remove --name ADA")
    with pytest.raises(CommandError, match="no member named 'Eve'"):
        command("person remove --name Eve")
    command("person remove --name ada")
    assert dict(Member.objects.values_list("name", "roles")) == {"Ada": ["admin"], "ada": []}


@pytest.mark.postgresql
@pytest.mark.django_db(transaction=True)
def test_no_key_or_seat_that_races_a_removal_outlives_it(acme, kim, give):
    def act(number):
        with suppress(Problem):
            if number == 12:
                give()
            elif number % 2:
                own_key(kim, "reviewer")
            else:
                save_group(
                    actor=acme.operator, name=f"g{number}", members=[kim.member.id], tools=[]
                )
        connection.close()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(act, range(24)))
    assert not Key.objects.filter(revoked_at=None).exists()
    assert not Seat.objects.exists()
