"""No key, password or recovery code from a backup works before someone with a shell says so."""

import io
from datetime import timedelta

import pytest
from allauth.mfa.models import Authenticator
from django.core.management import CommandError, call_command
from django.test import Client

from agents.audit import chain
from agents.errors import Invalid
from agents.identity import keys, members
from agents.models import Key, Tenant
from console import logins
from console.backup.replaying import replay
from tests.support.accounts import SECURITY, attempt, code, enrol, gets_in
from tests.support.backup import export
from tests.support.people import PASSWORD, read


def reconcile(*arguments):
    output = io.StringIO()
    call_command("reconcile", *arguments, stdout=output, stderr=output)
    return output.getvalue()


def revoke_the_admins_key(cast):
    keys.revoke_key(actor=cast.operator, key=Key.objects.get(tenant=cast.tenant, role="admin"))


def test_keys_and_passwords_wait_for_the_operator_even_after_the_hold(acme, sign_in, restore):
    kim = sign_in("admin")
    restore(vouched=False)
    assert "reconcile vouch" in reconcile("finish", "--tenant", "acme", "--reason", "Looked.")
    assert "reconcile status --tenant acme" in acme.admin.get("/calls", 401).detail
    refusal = Client().post("/accounts/login/", {"login": kim.person, "password": PASSWORD})
    assert "This login is suspended" in read(refusal, 403).words
    assert "suspended" not in attempt(kim.person, "a wrong password").words
    assert "Logins: 1" in reconcile("vouch", "--tenant", "acme", "--reason", "Asked everyone.")
    acme.admin.get("/calls")
    assert gets_in(kim)


def test_a_replay_brings_back_only_what_it_does_not_revoke(acme, sign_in, restore):
    kim = sign_in("reviewer")
    replay(actor=acme.operator, lines=restore(lambda: revoke_the_admins_key(acme), vouched=False))
    acme.admin.get("/calls", 401)
    acme.reviewer.get("/calls")
    assert gets_in(kim)


def test_a_log_that_is_older_than_the_backup_brings_nothing_back(acme, restore):
    stale = export(acme)
    acme.agent.run()
    restore(vouched=False)
    with pytest.raises(Invalid, match="older than the backup"):
        replay(actor=acme.operator, lines=stale)
    acme.admin.get("/calls", 401)


def test_a_new_key_works_and_its_suspended_predecessor_does_not(acme, restore):
    restore(vouched=False)
    old = Key.objects.get(role="admin")
    _, secret = keys.rotate_key(actor=acme.operator, key=old, grace=timedelta(hours=1))
    answer = Client().get("/api/v1/calls", headers={"Authorization": f"Bearer {secret}"})
    assert answer.status_code == 200
    acme.admin.get("/calls", 401)


def test_a_new_password_does_not_bring_back_the_recovery_codes(sign_in, restore):
    kim = sign_in("reviewer")
    secret, codes = enrol(kim)
    restore(vouched=False)
    assert not gets_in(kim, codes[0])
    password, browser = logins.reset_password(person=kim.person), Client()
    assert [each.type for each in Authenticator.objects.all()] == ["totp"]
    browser.post("/accounts/login/", {"login": kim.person.username, "password": password})
    for given, status in [(codes[0], 302), (code(secret, ahead=30), 200)]:
        browser.post(f"{SECURITY}authenticate/", {"code": given})
        assert browser.get("/t/acme/queue/").status_code == status


def test_a_login_that_works_in_one_tenant_stays_out_of_another(rival, sign_in, restore):
    kim = sign_in("admin")
    members.add_member(actor=rival.operator, name="Kim", roles=["admin"], person=kim.person)
    restore(vouched=False)
    assert "This login is suspended" in kim.get("queue/", expect=403).words
    assert kim.http.get(f"/t/{rival.tenant.slug}/queue/").status_code == 200


def test_one_command_ends_the_hold_if_nothing_was_lost(acme, approved, restore):
    restore(vouched=False)
    assert "Calls to review again: 1" in reconcile("nothing-lost", "--reason", "Moved.")
    assert acme.agent.poll(approved).state == "queued"
    run = acme.agent.run()
    run.use("read_drafts")
    assert run.send().decision == "allow"


def test_that_command_leaves_what_an_earlier_restore_left_in_doubt(acme, restore, lift):
    restore(vouched=False)
    lift()
    agent = acme.key("agent", "made since")
    restore(vouched=False)
    reconcile("nothing-lost", "--reason", "A synchronous replica took over.")
    acme.admin.get("/calls", 401)
    run = agent.run()
    run.use("read_drafts")
    assert run.get().tainted


@pytest.mark.parametrize("known", ["already held", "were lost"])
def test_that_command_is_refused_if_something_is_known_to_be_lost(acme, restore, known):
    log = restore(lambda: revoke_the_admins_key(acme))
    if known == "already held":
        chain.seal_new()
        restore()
    else:
        replay(actor=acme.operator, lines=log)
    with pytest.raises(CommandError, match=known):
        reconcile("nothing-lost", "--reason", "Moved.")
    assert Tenant.objects.get().dispatch_held
