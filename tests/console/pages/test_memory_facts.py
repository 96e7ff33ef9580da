"""Staff who confirm, correct and forget for a user."""

import pytest

from tests.memory.cast import id_of

TOLD = {"evidence": "By phone."}


def tell(run, passage, said=None, **fields):
    run.say(said or passage)
    return id_of(run.propose("observation", passage=passage, **fields))


def path_of(id):
    return f"memory/records/{id}/"


def known(fresh):
    return [record.text for record in fresh().recall(kinds=["observation"]).records]


@pytest.fixture
def home(fresh):
    return tell(fresh(), "I live in Berlin.", "My PIN is 4921 today. I live in Berlin.")


def test_reviewers_read_a_fact_and_only_security_staff_what_it_left_out(sign_in, home):
    shown = sign_in("reviewer").get(path_of(home)).words
    assert ("Berlin" in shown, "My PIN" in shown) == (True, False)
    assert "My PIN" in sign_in("security").get(path_of(home)).words
    admin = sign_in("admin")
    admin.get(path_of(home), 403)
    assert "Berlin" not in admin.get("memory/", user="user-1").words


def test_a_reviewer_corrects_and_forgets_on_the_users_word(sign_in, fresh, home):
    reviewer, correction = sign_in("reviewer"), {"amend": "correct", "text": "I live in Oslo."}
    sign_in("security").post(path_of(home), **correction, **TOLD, expect=403)
    assert "I live in Oslo." in reviewer.post(path_of(home), **correction, expect=400).words
    assert "By phone." in reviewer.post(path_of(home), **correction, **TOLD).words
    reviewer.post(path_of(home), amend="correct", text="I live in Rome.", **TOLD, expect=409)
    [new] = fresh().recall("where I live").records
    assert new.text == "I live in Oslo."

    reviewer.post(path_of(new.id), amend="forget", **TOLD, expect=400)
    assert known(fresh) == [new.text]
    assert (
        "Berlin"
        not in reviewer.post(path_of(new.id), amend="forget", understood="on", **TOLD).words
    )
    assert known(fresh) == []


def test_what_users_answer_stays_out_of_the_queue_but_can_be_recorded(staff, sign_in, fresh, home):
    cello, run = tell(fresh(), "I play the cello."), fresh()
    run.read("Some news.")
    moved = tell(run, "I moved to Lisbon.", supersedes=home)
    run.post(f"memories/{cello}/forget")

    queue = staff.get("queue/memories/")
    assert "No write is held" in queue.words
    assert 'id="count-queue">2<' not in queue.html
    waiting = staff.get("memory/", standing="waiting for its user").html
    assert (moved in waiting, cello in waiting, home in waiting) == (True, True, False)

    sign_in("admin").get(path_of(moved), 403)
    staff.post(path_of(cello), verdict="approve", change="store", **TOLD, expect=409)
    staff.post(path_of(cello), verdict="approve", change="forget", **TOLD)
    staff.post(path_of(moved), verdict="approve", change="store", **TOLD)
    assert known(fresh) == ["I moved to Lisbon."]
