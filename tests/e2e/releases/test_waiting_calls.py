"""Calls and runs that were under way in release 0.1.0, which kept no review rules."""

from functools import cache
from importlib import import_module

import pytest
from django.db.migrations.loader import MigrationLoader

from agents import limits
from agents.calls.groups import save_group
from agents.models import Call, Run
from tests.memory.quarantine.cast import quarantine

MIGRATION = import_module("agents.migrations.0015_fill_review_requirements")


@cache
def models_then():
    """The models as the migration sees them, reading the columns that were renamed since."""
    state = MigrationLoader(None).project_state(("agents", MIGRATION.__name__.split(".")[-1]))
    for old, new in {"circle": "lock", "descends_from": "conversation"}.items():
        state.models["agents", "run"].fields[old].db_column = new
    return state.apps


def upgrade():
    Call.objects.update(review_rules=[], store_version="", conversation="")
    MIGRATION.fill(models_then(), None)


def test_queued_and_approved_calls_go_on_as_they_were(acme, tainted):
    queued, approved = tainted.send(), acme.reviewer.approve(tainted.send())
    upgrade()
    for call in (approved, acme.reviewer.approve(queued)):
        assert acme.agent.claim(call).version == 1


def test_an_old_approval_is_judged_again(acme, approved):
    upgrade()
    acme.label("send_email", approvals=2)
    acme.agent.claim(approved, expect=409)
    assert acme.agent.poll(approved).rule == "approvals_missing"


def test_an_old_approval_cannot_vouch_for_a_store(acme, tainted):
    acme.label("send_email", reads=["drafts"])
    tainted.use("draft_email")
    call = acme.reviewer.approve(tainted.send())
    upgrade()
    acme.agent.claim(call, expect=409)
    acme.agent.claim(acme.reviewer.approve(acme.agent.poll(call)))


def test_a_held_call_needs_a_fresh_decision_after_its_release(acme, tainted, approved):
    case = quarantine(acme.security, uri="https://vendor.test/page").traced()
    assert acme.agent.poll(approved).state == "held"
    upgrade()
    acme.security.post(f"/quarantines/{case.id}/release", reason="Harmless", evidence="Read it")
    acme.agent.claim(approved, expect=409)
    acme.agent.claim(acme.reviewer.approve(acme.agent.poll(approved)))


def test_old_calls_count_towards_their_conversations_cap(acme, tainted):
    second = acme.agent.run(continues=tainted.id)
    second.batch(*[("send_email", {})] * limits.QUEUED_CALLS_PER_RUN)
    upgrade()
    assert acme.agent.run(continues=second.id).send().rule == "queue_full"


@pytest.fixture
def unknown(acme, run):
    call = run.send()
    acme.agent.report(call, error="NOT sent, please retry.", unknown=True)
    return Call.objects.get(id=call.id)


def test_an_unknown_call_that_needed_no_review_gets_its_tools_group(acme, unknown):
    group = save_group(actor=acme.operator, name="Finance", members=[], tools=["send_email"])
    Call.objects.update(group=None)
    upgrade()
    assert Call.objects.get().group == group


def test_a_settled_call_loses_the_error_that_was_overruled(acme, unknown):
    acme.reviewer.act("settle", unknown, outcome="succeeded", evidence="The log")
    Call.objects.update(result=unknown.result)
    upgrade()
    assert acme.agent.poll(unknown).result is None


def test_a_conversation_that_began_with_a_task_becomes_private(acme, run):
    later = acme.agent.run(continues=acme.agent.run(task="Use the code 4711").id)
    Run.objects.update(private=False)
    upgrade()
    assert (later.get().private, run.get().private) == (True, False)
