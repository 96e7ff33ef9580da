"""Reviews against changes of labels, stores, roles and groups, each in its own transaction."""

from functools import partial

import pytest
from django.db import connection

from agents import access
from agents.calls import lease, review
from agents.calls.groups import save_group
from agents.errors import Problem
from agents.identity.members import set_roles
from agents.models import Call, Member, Seat
from tests.support.races import race

pytestmark = [pytest.mark.postgresql, pytest.mark.django_db(transaction=True)]


def at_once(*jobs):
    """A job may be refused. A deadlock or any other error fails the test."""

    def attempt(job):
        try:
            return job()
        except Problem as refusal:
            return refusal
        finally:
            connection.close()

    return race([partial(attempt, job) for job in jobs])


def vote(reviewer, call):
    return partial(review.approve, actor=reviewer, call=Call.objects.get(id=call.id), version=1)


@pytest.mark.parametrize("change", ["label", "write"])
def test_a_vote_that_races_a_change_never_lets_the_call_run(acme, reviewer, tainted, change):
    writer = acme.agent.run("someone-else")
    for _ in range(6):
        acme.label("send_email", approvals=1, reads=["drafts"])
        call = tainted.send()
        stricter = partial(acme.label, "send_email", approvals=2)
        write = partial(writer.call, "draft_email")
        at_once(vote(reviewer, call), stricter if change == "label" else write)
        assert acme.agent.claim(call, expect=409).state == "queued"


def test_groups_roles_votes_and_claims_never_deadlock(acme, agent, reviewer, finance, tainted):
    member = Member.objects.get(id=reviewer.id)
    regroup = partial(save_group, actor=acme.operator, group=finance, name="Finance")
    seat = partial(regroup, members=[member.id], tools=["send_email"])
    for _ in range(6):
        set_roles(actor=acme.operator, member=member, roles=["reviewer"])
        seat()
        first, second = tainted.send(), tainted.send()
        approved = vote(reviewer, first)()
        at_once(
            seat,
            partial(set_roles, actor=acme.operator, member=member, roles=[]),
            partial(lease.claim, actor=agent, call=approved),
            vote(reviewer, second),
        )
        assert not Seat.objects.filter(member=member)
        assert acme.agent.claim(second, expect=409).state == "queued"


@pytest.mark.parametrize("rival", ["reviewer", "user"])
def test_a_user_who_races_a_reviewer_or_themselves_makes_one_verdict(acme, tainted, rival):
    acme.label("send_email", approver="either")
    user = access.speaking_for(acme.app.actor, "user-1")
    other = user if rival == "user" else acme.reviewer.actor
    for _ in range(4):
        call = tainted.send()
        refusing = partial(review.reject, **vote(other, call).keywords)
        editing = partial(vote(user, call), arguments={"to": "me@example.com"})
        outcomes = at_once(vote(user, call), editing, vote(other, call), refusing)
        [won] = [each for each in outcomes if not isinstance(each, Problem)]
        saved = Call.objects.get(id=call.id)
        assert (saved.state, saved.digest, saved.votes.count()) == (won.state, won.digest, 1)
