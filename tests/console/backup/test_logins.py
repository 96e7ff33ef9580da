"""After a restore and a replay, no password, factor, code or key that was given up works again."""

import io
from functools import partial

import pytest
from allauth.mfa.models import Authenticator
from django.core.management import call_command
from django.db import transaction
from django.utils import timezone

from agents.audit import chain
from agents.calls import restore_hold
from agents.calls.groups import save_group
from agents.identity import members
from agents.models import Member, Person, Seat
from console import logins
from console.backup.replaying import replay
from tests.support.accounts import NEW_LOGIN, SECURITY, attempt, code, enrol, gets_in
from tests.support.backup import export, left
from tests.support.people import PASSWORD


@pytest.fixture
def kim(sign_in):
    return sign_in("reviewer")


@pytest.fixture
def committing(django_capture_on_commit_callbacks):
    """allauth signals a change on commit, which never comes in these tests."""
    return partial(django_capture_on_commit_callbacks, execute=True)


@pytest.fixture
def lose(acme, restore, committing):
    """Make a change after the backup, restore, and replay the log."""

    def lose(change):
        def lost():
            with committing():
                change()

        assert not left(replay(actor=acme.operator, lines=restore(lost)))

    return lose


def change_password(person):
    person.post("/accounts/password/change/", NEW_LOGIN, oldpassword=PASSWORD)


def status():
    output = io.StringIO()
    call_command("reconcile", "status", "--tenant", "acme", stdout=output)
    return output.getvalue()


@pytest.mark.parametrize("by", ["person", "operator"])
def test_a_replaced_password_is_void_until_the_operator_resets_it(kim, sign_in, lose, by):
    admin, username = sign_in("admin"), kim.person.username
    reset = partial(logins.reset_password, person=kim.person)
    lose(partial(change_password, kim) if by == "person" else reset)
    assert not gets_in(kim)
    assert gets_in(admin)
    assert f"reset-password -- {username}" in status()
    assert f"Need a new password {username}." in admin.get("restore/").words
    assert f"{kim.member.name} {kim.member.id}" in admin.get("restore/changes/?applied").words
    assert "Review queue" in attempt(kim.person, reset()).words
    assert username not in status()


def test_a_later_replay_keeps_a_password_that_was_reset_since_the_restore(acme, kim, restore):
    log = restore(lambda: change_password(kim))
    password = logins.reset_password(person=kim.person)
    replay(actor=acme.operator, lines=log)
    assert Person.objects.get().check_password(password)


def test_a_used_recovery_code_stays_used_and_the_others_work(kim, lose):
    _, codes = enrol(kim)
    lose(lambda: [gets_in(kim, codes[1]), gets_in(kim, codes[7])])
    assert [gets_in(kim, codes[place]) for place in (1, 7, 2)] == [False, False, True]


def test_replaced_recovery_codes_stay_gone_and_the_app_works(kim, lose):
    secret, codes = enrol(kim)
    lose(lambda: kim.post(f"{SECURITY}recovery-codes/generate/"))
    assert not gets_in(kim, codes[0])
    assert gets_in(kim, code(secret, ahead=30))


@pytest.mark.parametrize("by", ["person", "operator"])
def test_a_removed_factor_stays_gone_and_leaves_no_way_in_by_password_alone(kim, lose, by):
    enrol(kim)
    deactivate = partial(kim.post, f"{SECURITY}totp/deactivate/")
    lose(deactivate if by == "person" else partial(logins.reset_second_factors, person=kim.person))
    assert not Authenticator.objects.exists()
    assert not gets_in(kim)


def test_a_login_that_gained_a_factor_does_not_open_to_its_password_alone(kim, lose):
    lose(lambda: enrol(kim))
    assert not gets_in(kim)


def test_a_factor_that_was_set_up_since_the_restore_stays(acme, kim, restore):
    log = restore(lambda: logins.reset_second_factors(person=kim.person))
    secret, _ = enrol(kim)
    replay(actor=acme.operator, lines=log)
    assert gets_in(kim, code(secret, ahead=30))


def test_the_log_of_a_restored_install_voids_the_same_again(acme, kim, sign_in, restore):
    ada, ben = sign_in("reviewer"), sign_in("reviewer")
    codes, _ = enrol(ada)[1], enrol(ben)
    chain.seal_new()
    with transaction.atomic():
        change_password(kim)
        assert gets_in(ada, codes[0])
        logins.reset_second_factors(person=ben.person)
        first = export(acme)
        transaction.set_rollback(True)

    def second_life():
        restore_hold.begin(actor=acme.operator, backup_at=timezone.now())
        replay(actor=acme.operator, lines=first)

    assert not left(replay(actor=acme.operator, lines=restore(second_life)))
    assert [gets_in(kim), gets_in(ada, codes[0]), gets_in(ada, codes[1])] == [False, False, True]
    assert not Authenticator.objects.filter(user=ben.person).exists()


def test_a_removal_ends_keys_and_groups_again_even_if_the_role_came_back(acme, restore):
    member = Member.objects.get(name="reviewer")
    save_group(actor=acme.operator, name="Finance", members=[member.id], tools=[])
    give = partial(members.set_roles, actor=acme.operator, member=member)
    log = restore(lambda: [give(roles=[]), give(roles=["reviewer"])])
    assert list(left(replay(actor=acme.operator, lines=log))) == ["member.roles_changed"]
    assert f"{member.id}  reviewer  Not given again" in status()
    give(roles=["reviewer"])
    acme.reviewer.get("/calls", 401)
    assert not Seat.objects.exists()
