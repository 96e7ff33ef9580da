import pytest
from allauth.mfa.models import Authenticator
from django.core.management import CommandError, call_command
from django.test import Client

from agents.models import AuditEvent
from tests.support.accounts import SECURITY, code, enrol, gets_in
from tests.support.people import read

pytestmark = pytest.mark.django_db(transaction=True)  # allauth signals on commit


def test_after_enrolment_a_password_needs_a_code_that_works_once(staff):
    secret, _ = enrol(staff)
    assert not gets_in(staff)
    assert not gets_in(staff, code(secret, ahead=300))
    fresh = code(secret, ahead=30)
    assert [gets_in(staff, fresh), gets_in(staff, fresh)] == [True, False]
    assert AuditEvent.objects.filter(action="member.factor_added", actor_name="Sam").exists()


def test_recovery_codes_are_shown_once_and_work_once(staff):
    _, codes = enrol(staff)
    assert len(codes) == 10
    assert codes[0] not in staff.get(f"{SECURITY}recovery-codes/").html
    assert [gets_in(staff, codes[0]), gets_in(staff, codes[0])] == [True, False]
    assert "9 left" in staff.get(SECURITY).words


def test_guessing_codes_is_limited(staff):
    _, codes = enrol(staff)
    assert not any(gets_in(staff, "000000") for _ in range(6))
    assert not gets_in(staff, codes[0])


def test_the_secret_is_encrypted_and_outlives_a_new_secret_key(staff, settings):
    secret, _ = enrol(staff)
    assert secret not in str(list(Authenticator.objects.values()))
    settings.SECRET_KEY = "another secret key, with the digest key kept"
    assert gets_in(staff, code(secret, ahead=30))


def test_a_required_factor_must_be_set_up_before_any_page_opens(acme, staff, settings):
    settings.SECOND_FACTOR_REQUIRED = True
    assert "second factor is required" in staff.get("queue/").words
    assert "pq_" not in staff.post("keys/", {"for": "me", "role": "admin", "days": 30}).html
    assert staff.http.get("/t/acme/counts", headers={"HX-Request": "true"}).status_code == 401
    assert acme.agent.run().get().state == "active"
    enrol(staff)
    assert "Review queue" in staff.get("queue/").words
    staff.post(f"{SECURITY}totp/deactivate/")
    assert "second factor is required" in staff.get("queue/").words


def test_a_session_that_showed_only_a_password_gains_nothing_by_an_enrolment(staff, settings):
    settings.SECOND_FACTOR_REQUIRED = True
    other = Client()
    other.force_login(staff.person)
    secret, _ = enrol(staff)
    assert "Sign in with a passkey" in read(other.get(SECURITY, follow=True)).words
    assert gets_in(staff, code(secret, ahead=30))


def test_the_operator_resets_a_lost_factor_and_ends_only_its_sessions(staff, sign_in):
    enrol(staff)
    colleague = sign_in("reviewer")
    call_command("person", "reset-second-factor", staff.person.username)
    assert staff.get("queue/").request["PATH_INFO"] == "/accounts/login/"
    assert "Review queue" in colleague.get("queue/").words
    assert gets_in(staff)
    assert AuditEvent.objects.get(action="member.factors_reset").subject == staff.member.id
    with pytest.raises(CommandError, match="no login"):
        call_command("person", "reset-second-factor", "nobody")
