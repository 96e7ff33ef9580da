from functools import partial

import pytest

from agents.calls import grants, proposal
from agents.errors import Problem
from agents.models import Call, Plan, Run, Vote
from tests.agents.calls.test_races import at_once
from tests.support.cast import MAIL
from tests.support.grants import LIKE, grant, grantable, shown

pytestmark = [pytest.mark.postgresql, pytest.mark.django_db(transaction=True)]


def sending(acme, run):
    request = proposal.Request("send_email", MAIL)
    given = {"actor": acme.agent.actor, "run": Run.objects.get(id=run.id), "requests": [request]}
    return partial(proposal.propose_calls, **given)


def granting(approver, call, *settles):
    terms = grants.Terms(LIKE, settles=shown(*settles))
    call = Call.objects.get(id=call.id)
    return partial(grants.approve, actor=approver.actor, call=call, version=1, terms=terms)


def test_racing_calls_get_no_more_than_a_grants_uses(acme, tainted):
    grantable(acme)
    grant(acme.reviewer, tainted.send(), uses=3)
    at_once(*(sending(acme, acme.agent.run(parent=tainted.id)) for _ in range(8)))
    assert Call.objects.filter(rule="granted").count() == Plan.objects.get().used == 3


def test_no_call_is_let_through_once_a_revocation_has_returned(acme, tainted):
    grantable(acme)
    grant(acme.reviewer, tainted.send())
    actor, granted = acme.reviewer.actor, Call.objects.filter(rule="granted")

    def revoke():
        grants.revoke(actor=actor, id=Plan.objects.get().id)
        return granted.count()

    *_, by_then = at_once(*(sending(acme, tainted) for _ in range(6)), revoke)
    assert granted.count() == by_then


@pytest.mark.parametrize("rival", ["a double click", "another approver"])
def test_of_two_approvals_that_settle_the_same_calls_one_makes_a_grant(acme, tainted, rival):
    grantable(acme)
    one, two = tainted.send(), tainted.send()
    first = granting(acme.reviewer, one, two)
    second = first if rival == "a double click" else granting(acme.key("reviewer", "b"), two, one)
    assert sum(isinstance(each, Problem) for each in at_once(first, second)) == 1
    assert (Plan.objects.get().used, Vote.objects.count()) == (1, 2)
