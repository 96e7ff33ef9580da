"""A review is judged again at each edit, vote and claim."""

import pytest

from agents.calls.groups import save_group
from agents.identity.members import set_roles
from agents.models import AuditEvent, Call, Member, ReviewGroup, Vote
from tests.console.pages.filling import forms_on
from tests.support.cast import MAIL


def give_roles(acme, person, *roles):
    set_roles(actor=acme.operator, member=Member.objects.get(id=person.actor.id), roles=list(roles))


def sent_back(acme, call):
    """Claim a call that must not be leased, and return it as it then stands."""
    assert acme.agent.claim(call, expect=409).state == "queued"
    return acme.agent.poll(call)


@pytest.fixture
def commit(acme):
    acme.label("add", source=False, sink_risk="low", writes=["index"], store_key="repo")
    acme.label("commit", source=False, reads=["index"], store_key="repo")


def test_more_approvals_are_asked_of_an_approved_call(acme, fay, approved):
    acme.label("send_email", approvals=2)
    call = sent_back(acme, approved)
    assert call.rule == "approvals_missing"
    assert acme.reviewer.approve(call, expect=409).code == "voted"
    acme.agent.claim(fay.approve(call))


def test_more_approvals_are_asked_of_a_queued_call_and_never_fewer(acme, fay, staff, queued):
    acme.label("send_email", approvals=3)
    assert acme.reviewer.approve(queued).state == "queued"
    acme.label("send_email", approvals=1)
    assert fay.approve(queued).state == "queued"
    assert "2 of 3 approvals" in staff.get(f"queue/{queued.id}/").words


def test_an_approval_ends_with_its_reviewers_role(acme, fay, approved):
    give_roles(acme, acme.reviewer, "admin")
    acme.agent.claim(fay.approve(sent_back(acme, approved)))


def test_an_approval_ends_with_its_reviewers_seat_and_returns_with_it(acme, finance, fay, queued):
    def seat(*members):
        ids = [each.actor.id for each in members]
        save_group(actor=acme.operator, group=finance, name="F", members=ids, tools=["send_email"])

    fay.approve(queued)
    seat(acme.reviewer)
    call = sent_back(acme, queued)
    seat(fay)
    acme.agent.claim(fay.approve(call))


def test_a_group_that_takes_over_a_tool_must_approve_its_waiting_calls(acme, fay, approved):
    save_group(actor=acme.operator, name="Finance", members=[fay.actor.id], tools=["send_email"])
    call = sent_back(acme, approved)
    acme.reviewer.approve(call, expect=403)
    acme.agent.claim(fay.approve(call))


def test_an_approval_answers_only_the_rules_that_it_was_asked_about(acme, tainted):
    acme.label("post", source=False, sink_risk="low", always_review=True)
    call = acme.reviewer.approve(tainted.call("post"))
    acme.label("post", sink_risk="high")
    call = sent_back(acme, call)
    assert (call.rule, call.version) == ("tainted_high_risk", 2)
    acme.agent.claim(acme.reviewer.approve(call))
    met = AuditEvent.objects.filter(action="call.approved").order_by("id").last().detail
    assert (met["rules"], met["approvals"]) == (["always_review", "tainted_high_risk"], 1)


def test_a_change_of_label_that_asks_nothing_new_keeps_the_approval(acme, approved):
    acme.label("send_email", deadline_seconds=60, sibling="")
    assert acme.agent.claim(approved).arguments == MAIL


def test_an_edit_that_brings_in_another_rule_is_saved_but_not_approved(acme, staff, tainted):
    scratch = {"path": {"inside": "/scratch"}}
    acme.label("write", source=False, always_review=True, low_risk_when=scratch)
    call = tainted.call("write", {"path": "/scratch/a"})
    call = acme.reviewer.approve(call, arguments={"path": "/etc/a"})
    assert (call.state, call.rule, call.version) == ("queued", "tainted_high_risk", 2)
    assert acme.agent.claim(acme.reviewer.approve(call)).arguments == {"path": "/etc/a"}


def test_an_edit_cannot_pick_a_quarantined_item(acme, commit, tainted):
    other = acme.agent.run()
    page = other.read("Poison", uri="https://evil.test/")
    other.use("add", {"repo": "b"})
    acme.security.post("/quarantines", source=page, reason="Poison")
    call = tainted.call("commit", {"repo": "a"})
    refusal = acme.reviewer.approve(call, arguments={"repo": "b"}, expect=409)
    assert (refusal.code, acme.agent.poll(call).arguments) == ("store_quarantined", {"repo": "a"})


def test_a_vote_on_a_call_that_is_now_blocked_denies_it(acme, queued):
    acme.label("send_email", when_tainted="block")
    assert acme.reviewer.approve(queued, expect=409).code == "tainted_blocked"
    assert acme.agent.poll(queued).state == "denied"


@pytest.mark.parametrize("key", [None, "first-try"])
def test_a_write_to_its_store_before_the_vote_sends_a_call_back(acme, commit, tainted, key):
    tainted.use("add")
    call = tainted.call("commit")
    tainted.use("add")
    assert acme.reviewer.approve(call, expect=409, key=key).code == "stale"
    call = sent_back(acme, call)
    assert (call.rule, call.version) == ("store_changed", 2)
    acme.agent.claim(acme.reviewer.approve(call))


def test_the_console_says_that_the_store_was_written_to(acme, commit, staff, tainted):
    call = tainted.call("commit")
    form = next(each for each in forms_on(staff.get(f"queue/{call.id}/")) if each["version"])
    tainted.use("add")
    page = form.send(expect=409, action="approve")
    assert "Your approval was not counted" in page.words
    assert "was written to while it waited" in page.words
    assert acme.agent.poll(call).version == 2


def test_even_a_clean_runs_write_voids_an_approval(acme, commit, tainted):
    call = acme.reviewer.approve(tainted.call("commit"))
    acme.agent.run("someone-else").call("add")  # no result is ever reported
    assert sent_back(acme, call).rule == "store_changed"


def test_a_write_between_two_votes_drops_the_first(acme, commit, fay, tainted):
    acme.label("commit", approvals=2)
    call = acme.reviewer.approve(tainted.call("commit"))
    tainted.use("add")
    fay.approve(call, expect=409)
    assert fay.approve(acme.agent.poll(call)).state == "queued"


def test_an_earlier_write_and_one_to_another_item_leave_the_approval(acme, commit, tainted):
    adding, call = tainted.batch(("add", {"repo": "a"}), ("commit", {"repo": "a"}))
    acme.agent.report(adding, output="Staged")
    tainted.use("add", {"repo": "b"})
    assert acme.agent.claim(acme.reviewer.approve(call)).state == "dispatched"


@pytest.mark.parametrize("approvals", [1, 2])
def test_a_write_that_ends_after_a_vote_voids_it(acme, commit, fay, tainted, approvals):
    acme.label("commit", approvals=approvals)
    adding, call = tainted.batch(("add", {}), ("commit", {}))
    acme.reviewer.approve(call)
    acme.agent.report(adding, output="Staged")
    fay.approve(call, expect=409)
    call = sent_back(acme, call)
    assert (call.rule, call.version) == ("store_changed", 2)
    assert fay.approve(call).state == ("approved" if approvals == 1 else "queued")


def test_a_waiting_write_voids_an_approval_only_once_it_is_claimed(acme, commit, tainted):
    acme.label("reset", source=False, writes=["index"])
    first, second, reset = map(
        acme.reviewer.approve, tainted.batch(("commit", {}), ("commit", {}), ("reset", {}))
    )
    acme.agent.claim(first)
    acme.agent.claim(reset)
    assert sent_back(acme, second).rule == "store_changed"


def test_an_edit_that_picks_another_item_follows_that_item(acme, commit, tainted):
    for repo in "ab":
        tainted.use("add", {"repo": repo})
    kept, voided = (
        acme.reviewer.approve(tainted.call("commit", {"repo": "a"}), arguments={"repo": "b"})
        for _ in range(2)
    )
    tainted.use("add", {"repo": "a"})
    assert acme.agent.claim(kept).arguments == {"repo": "b"}
    tainted.use("add", {"repo": "b"})
    assert sent_back(acme, voided).rule == "store_changed"


def test_a_reviewer_whose_vote_counts_again_can_finish_on_the_card(acme, staff, queued):
    def seat(*members):
        group = ReviewGroup.objects.first()
        save_group(
            actor=acme.operator, group=group, name="F", members=members, tools=["send_email"]
        )

    staff.post(f"queue/{queued.id}/", action="approve", version=1)
    voter = Vote.objects.get().member_id
    seat()
    sent_back(acme, queued)
    seat(voter)
    assert 'value="approve"' in staff.get(f"queue/{queued.id}/").html


def test_the_card_gives_every_reason_for_the_review(acme, staff, tainted):
    acme.label("send_email", always_review=True)
    call = acme.reviewer.approve(tainted.send())
    acme.label("send_email", approvals=2)
    words = staff.get(f"queue/{sent_back(acme, call).id}/").words
    assert "it now needs more approvals" in words
    assert "Every call to this tool needs approval" in words
    assert "the run has read untrusted text" in words


def test_the_card_links_to_the_writes_that_the_call_acts_on(acme, commit, staff, tainted):
    acme.label("add", secret_arguments=["token"])
    other = acme.agent.run("someone-else")
    earlier = tainted.call("add", {"repo": "a", "file": "notes.txt"})
    acme.agent.report(earlier, output="Staged")
    call = tainted.call("commit", {"repo": "a"})
    later = other.call("add", {"repo": "a", "file": "keys.env", "token": "canary"})
    elsewhere = other.call("add", {"repo": "b"})
    page = staff.get(f"queue/{call.id}/")
    assert page.html.index(f"/{later.id}/") < page.html.index(f"/{earlier.id}/")
    assert f"/runs/{other.id}/" in page.html
    assert "keys.env" in page.words
    assert page.words.count("Since this call was requested") == 1
    assert elsewhere.id not in page.html
    assert "canary" not in page.html


def test_a_clean_runs_call_on_a_tainted_store_is_not_listed_as_routine(acme, commit, run, tainted):
    acme.label("commit", always_review=True)
    call = acme.reviewer.approve(run.call("commit"))
    tainted.use("add")
    assert Call.objects.get(id=sent_back(acme, call).id).risk == Call.Risk.HIGH
