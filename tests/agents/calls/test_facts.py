from unittest import mock

from agents.calls.facts import Facts
from agents.models import Call


def test_a_proposal_a_vote_and_a_claim_each_load_the_facts_once(acme, tainted):
    with mock.patch.object(Facts, "load", wraps=Facts.load) as load:
        call = tainted.send()
        assert (call.state, load.call_count) == ("queued", 1)
        assert (acme.reviewer.approve(call).state, load.call_count) == ("approved", 2)
        assert (acme.agent.claim(call).state, load.call_count) == ("dispatched", 3)


def test_judging_loaded_facts_runs_no_query(tainted, django_assert_num_queries):
    facts = Facts.for_dispatch(Call.objects.get(id=tainted.send().id))
    with django_assert_num_queries(0):
        assert [facts.judge()] == facts.review_reasons()
