import json

import pytest
from django.db import transaction
from django.utils import timezone

from agents.audit import chain
from agents.calls import restore_hold
from agents.errors import Invalid
from agents.identity import keys, members, tenants
from agents.models import Agent, Key, Member, Source
from agents.runs.writers import set_writers
from console.backup.replaying import replay
from memory.models import Case, Cover
from tests.support.backup import export, joined, left
from tests.support.cast import MAIL, overdue

PAGE = "https://vendor.test/page"


def quarantine(acme, **target):
    return acme.security.post("/quarantines", reason="Poisoned.", **target)


@pytest.mark.parametrize("kind", ["uri", "origin", "source", "run"])
def test_a_lost_quarantine_binds_again_once(acme, run, restore, kind):
    source = run.read(uri=PAGE)
    target = {"uri": PAGE, "origin": "https://vendor.test", "source": source, "run": run.id}[kind]
    log = restore(lambda: quarantine(acme, **{kind: target}))
    assert b"vendor.test" not in b"".join(log)
    assert run.get().state == "active"
    for _ in range(2):
        assert not left(replay(actor=acme.operator, lines=log))
    assert Case.objects.get().target == target
    assert run.get().state == "paused"


def test_a_quarantine_keeps_its_window(acme, run, restore):
    run.read(uri=PAGE)
    window = {"since": "2001-01-01T00:00:00Z", "until": "2002-01-01T02:00:00+02:00"}
    replay(actor=acme.operator, lines=restore(lambda: quarantine(acme, uri=PAGE, **window)))
    assert Case.objects.get().until.isoformat() == "2002-01-01T00:00:00.999999+00:00"
    assert not Cover.objects.exists()


@pytest.mark.parametrize("kind", ["uri", "origin", "source"])
def test_poison_that_came_after_the_backup_is_caught_when_it_comes_again(
    acme, restore, lift, sign_in, kind
):
    def lost():
        source = acme.agent.run().read(uri=PAGE)
        target = {"uri": PAGE, "origin": "https://vendor.test", "source": source}[kind]
        quarantine(acme, **{kind: target})

    replay(actor=acme.operator, lines=restore(lost))
    lift()
    run = acme.agent.run()
    run.read(uri=PAGE)
    assert run.send().rule == "run_paused"
    page = sign_in("security").get(f"incidents/{Case.objects.get().id}/")
    assert "known only by its digest" in page.words


@pytest.mark.parametrize("kind", ["uri", "origin"])
def test_an_address_that_is_known_only_by_its_digest_can_be_allowed_again(
    acme, restore, lift, kind
):
    replay(actor=acme.operator, lines=restore(lambda: quarantine(acme, **{kind: PAGE})))
    lift()
    grounds = {"until": timezone.now().isoformat(), "reason": "Mended.", "evidence": "Read it."}
    acme.security.post(f"/quarantines/{Case.objects.get().id}/lift", **grounds)
    run = acme.agent.run()
    run.read(uri=PAGE)
    assert run.get().state == "active"


def test_a_release_is_never_replayed(acme, run, restore):
    case = quarantine(acme, source=run.read())
    path = f"/quarantines/{case.id}/release"
    log = restore(lambda: acme.security.post(path, reason="Harmless.", evidence="Read it."))
    assert "never replayed" in left(replay(actor=acme.operator, lines=log))["quarantine.released"]
    assert Case.objects.get().state == "open"


def test_a_case_that_was_in_the_backup_but_not_yet_sealed_is_not_opened_twice(acme, run, restore):
    quarantine(acme, source=run.read())
    assert not replay(actor=acme.operator, lines=restore(sealed=False)).changes.exists()
    assert Case.objects.count() == 1


@pytest.mark.parametrize("kind", ["source", "user"])
def test_a_lost_erasure_is_made_again(acme, run, restore, kind):
    source = run.say("My passport number is 12345678.")
    target = {kind: source if kind == "source" else "user-1"}
    log = restore(lambda: acme.security.post("/erasures", reason="Asked.", **target))
    assert Source.objects.get(id=source).text
    assert not left(replay(actor=acme.operator, lines=log))
    assert Source.objects.get(id=source).text == ""


def test_what_is_newer_than_the_backup_is_listed(acme, restore):
    def lost():
        run = acme.agent.run()
        acme.security.post("/erasures", source=run.say("Hello there."), reason="Asked.")
        run.read()
        acme.agent.claim(acme.reviewer.approve(run.send()))
        quarantine(acme, run=run.id)

    notes = left(replay(actor=acme.operator, lines=restore(lost)))
    assert "Older copies" in notes["erasure.done"]
    assert "nothing to cover" in notes["quarantine.opened"]
    assert "It was sent" in notes["call.dispatched"]


def test_access_that_was_taken_away_goes_again_and_none_is_given(acme, restore):
    def lost():
        keys.revoke_key(actor=acme.operator, key=Key.objects.get(role="admin"))
        for disabled in (True, False):
            tenants.set_disabled(
                actor=acme.operator, subject=Agent.objects.get(), disabled=disabled
            )
        member = Member.objects.get(name="reviewer")
        members.set_roles(actor=acme.operator, member=member, roles=["admin"])

    assert set(left(replay(actor=acme.operator, lines=restore(lost)))) == {"agent.enabled"}
    assert acme.admin.actor is None
    assert Agent.objects.get().disabled_at
    assert Member.objects.get(name="reviewer").roles == []


def test_the_log_answers_for_the_calls_that_it_knows(acme, tainted, restore):
    done, started, rejected, untouched = (tainted.send(subject=str(n)) for n in range(4))

    def lost():
        for call in (done, started):
            acme.agent.claim(acme.reviewer.approve(call))
        acme.agent.report(done, output="Sent.")
        acme.reviewer.reject(rejected)

    doubts = replay(actor=acme.operator, lines=restore(lost)).doubts
    states = [acme.agent.poll(call).state for call in (done, started, rejected)]
    assert states == ["succeeded", "unknown", "rejected"]
    assert doubts.get(sent=None).call_id == untouched.id


@pytest.mark.parametrize("ending", ["expired", "cancelled", "edited"])
def test_a_call_that_was_requested_again_and_sent_is_not_sent_twice(
    acme, tainted, restore, lift, ending
):
    call, other = tainted.send(), tainted.send(subject="Another")

    def end(each):
        if ending == "edited":
            edit = {**MAIL, "body": each.id}
            each = acme.reviewer.approve(each, arguments=edit)
        if ending == "expired":
            overdue(each)
            return acme.agent.poll(each)
        return acme.agent.act("cancel", each)

    def lost():
        again = acme.reviewer.act("rerequest", end(acme.reviewer.act("rerequest", end(call))))
        acme.reviewer.act("rerequest", end(other))
        acme.agent.claim(acme.reviewer.approve(again))

    doubts = replay(actor=acme.operator, lines=restore(lost)).doubts
    assert dict(doubts.values_list("call_id", "sent")) == {call.id: True, other.id: None}
    lift()
    assert acme.agent.poll(call).state == "unknown"


@pytest.fixture
def restored_twice(acme, tainted, restore):
    """A call, and the logs of the first install and of one restored from the same backup."""
    call = tainted.send()
    chain.seal_new()
    with transaction.atomic():
        acme.agent.claim(acme.reviewer.approve(call))
        first = export(acme)
        transaction.set_rollback(True)

    def second_life():
        restore_hold.begin(actor=acme.operator, backup_at=timezone.now())
        replay(actor=acme.operator, lines=first)
        restore_hold.finish(actor=acme.operator, reason="Checked.")
        keys.revoke_key(actor=acme.operator, key=Key.objects.get(role="admin"))

    return call, first, restore(second_life)


def test_the_log_of_a_restored_install_carries_on_what_it_had_found(acme, restored_twice):
    call, _, second = restored_twice
    assert not left(replay(actor=acme.operator, lines=second))
    assert acme.agent.poll(call).state == "unknown"
    assert acme.admin.actor is None


def test_logs_of_two_installs_from_one_backup_do_not_hide_each_other(acme, restored_twice):
    _, first, second = restored_twice
    with pytest.raises(Invalid, match="two installs"):
        replay(actor=acme.operator, lines=second + first)
    replay(actor=acme.operator, lines=first)
    with pytest.raises(Invalid, match="two installs"):
        replay(actor=acme.operator, lines=second)


@pytest.fixture
def log(acme, run, restore):
    source = run.read()
    return restore(lambda: [quarantine(acme, source=source), acme.agent.run(), acme.agent.run()])


def altered(lines):
    *earlier, last = map(json.loads, lines)
    return joined([*earlier, last | {"action": "key.revoked"}])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (altered, "does not carry on the backup's chain"),
        (lambda lines: lines[:-2] + lines[-1:], "lacks entries"),
        (lambda lines: [*lines[:-1], lines[-1][:50]], "is not a whole entry"),
        (lambda lines: [b"[]"], "Line 1 is not"),
        (lambda lines: [], "no entry of this tenant"),
    ],
)
def test_nothing_is_applied_from_a_log_that_does_not_verify(acme, log, spoil, cause):
    with pytest.raises(Invalid, match=cause):
        replay(actor=acme.operator, lines=spoil(log))
    assert not Case.objects.exists()
    assert restore_hold.latest(acme.operator).replayed_to is None


def test_the_restored_installs_own_log_is_refused(acme, log):
    with pytest.raises(Invalid, match="exported after the restore"):
        replay(actor=acme.operator, lines=export(acme))


def test_exports_may_overlap_and_be_saved_on_windows(acme, rival, log):
    lines = [b"\xef\xbb\xbf" + log[0], *log[1:-1], b"\n", *export(rival), *log[2:]]
    replay(actor=acme.operator, lines=[line.replace(b"\n", b"\r\n") for line in lines])
    assert Case.objects.count() == 1


@pytest.mark.parametrize(("before", "after"), [("user", "outsiders"), ("outsiders", "user")])
def test_who_writes_to_an_agent_is_tightened_again_and_never_loosened(
    acme, run, restore, before, after
):
    def change(writers):
        set_writers(actor=acme.operator, agent=Agent.objects.get(), writers=writers)

    change(before)
    replayed = replay(actor=acme.operator, lines=restore(lambda: change(after)))
    assert Agent.objects.get().writers == "outsiders"
    assert ("agent.writers_changed" in left(replayed)) == (after == "user")


def test_a_success_in_the_log_replaces_the_error_in_the_backup(acme, run, restore):
    call = run.send()
    acme.agent.report(call, error="NOT sent, please retry.", unknown=True)
    replay(actor=acme.operator, lines=restore(lambda: acme.agent.report(call, output="Sent")))
    call = acme.agent.poll(call)
    assert (call.state, "retry" in call.result.text) == ("succeeded", False)


def test_budgets_remember_what_was_spent_after_the_backup(acme, tainted, restore, lift, sign_in):
    budgets = [
        {"sum": "amount", "max": 1000, "per": "user", "window": "24h"},
        {"max": 1, "per": "tenant", "by": "order"},
    ]
    acme.label("refund", source=False, budgets=budgets)

    def refund(run, order, amount):
        return run.call("refund", {"order": order, "amount": amount})

    refund(acme.agent.run(), "A", 100)
    waiting = refund(tainted, "B", 200)

    def lost():
        acme.agent.claim(acme.reviewer.approve(waiting))
        refund(acme.agent.run(), "C", 333.25)

    log = restore(lost)
    assert b"333.25" not in b"".join(log)
    for _ in range(2):
        replay(actor=acme.operator, lines=log)
    lift()
    run, tried = acme.agent.run(), [("B", 1), ("C", 1), ("D", 367), ("D", 360)]
    assert [refund(run, *each).decision for each in tried] == ["deny", "deny", "deny", "allow"]
    admin = sign_in("admin", "security")
    assert "Lost in a restore" in admin.get("budgets/").text
    assert "call.decided" in admin.get("audit/").text
