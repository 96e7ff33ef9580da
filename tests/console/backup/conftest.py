import pytest
from django.db import transaction
from django.utils import timezone

from agents.audit import chain
from agents.calls import restore_hold
from tests.support.backup import export
from tests.support.people import Visitor


@pytest.fixture
def restore(acme):
    """`restore(lost)` runs `lost`, undoes it as a restore would, and returns the log from then."""

    def restore(lost=lambda: None, *, sealed=True, vouched=True):
        if sealed:
            chain.seal_new()
        backup_at = timezone.now()
        with transaction.atomic():
            lost()
            log = export(acme)
            transaction.set_rollback(True)
        restore_hold.begin(actor=acme.operator, backup_at=backup_at)
        if vouched:
            restore_hold.vouch(actor=acme.operator, reason="The test goes on using its keys.")
        return log

    for role in ("agent", "reviewer", "admin", "security"):  # their keys are in the backup
        getattr(acme, role)
    return restore


@pytest.fixture
def lift(acme):
    def lift():
        restore_hold.decide_rest(actor=acme.operator, sent=False)
        return restore_hold.finish(actor=acme.operator, reason="Checked the mail server's log.")

    return lift


@pytest.fixture
def sign_in(acme):
    return lambda *roles, cast=acme: Visitor(cast, roles)
