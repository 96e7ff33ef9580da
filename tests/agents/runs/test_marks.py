import pytest

from agents.models import Mark, Run
from agents.runs.marks import set_marks


@pytest.fixture
def marks(acme):
    def post(run, *find, **values):
        new = [{"key": key, "value": value} for key, value in values.items()]
        return acme.agent.post(f"/runs/{run.id}/marks", set=new, find=find).marks

    return post


def test_a_mark_is_found_only_in_its_run_and_its_key_is_not_stored(acme, run, marks):
    assert marks(run, "message", "other", message="first") == {"message": "first"}
    assert marks(run, "message", message="second") == {"message": "second"}
    assert marks(acme.agent.run(), "message") == {}
    assert "message" not in Mark.objects.get().key_digest


@pytest.mark.parametrize("relation", ["parent", "continues", "branch_of"])
def test_an_heir_gets_the_marks_set_before_it_started(acme, run, marks, relation):
    marks(run, before="")
    heir = acme.agent.run(**{relation: run.id})
    marks(run, after="")
    marks(heir, own="")
    last = acme.agent.run(**{relation: heir.id})
    assert marks(last, "before", "after", "own") == {"before": "", "own": ""}
    assert marks(run, "own") == {}


@pytest.mark.parametrize("value", ["Kim lives here", "kim@example.com"])
def test_a_value_cannot_be_prose_since_no_erasure_reaches_it(acme, run, value):
    acme.agent.post(f"/runs/{run.id}/marks", set=[{"key": "a", "value": value}], expect=400)
    assert not Mark.objects.exists()


def test_a_mark_that_is_set_as_two_conversations_are_linked_is_not_lost(acme, run, marks):
    younger = acme.agent.run()
    as_loaded = Run.objects.get(id=younger.id)
    acme.agent.run(parent=run.id, continues=younger.id)
    set_marks(actor=acme.agent.actor, run=as_loaded, marks={"message": "first"})
    assert marks(younger, "message") == {"message": "first"}
