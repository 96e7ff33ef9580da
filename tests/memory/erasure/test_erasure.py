from types import SimpleNamespace
from unittest.mock import ANY

import pytest

from agents.models import AuditEvent, Call, Exposure, Source
from agents.text import digest
from memory.models import Citation, Posting, Record, SearchEntry
from memory.search import postings, terms
from tests.memory.cast import PAGE, id_of
from tests.memory.erasure.everywhere import places_holding
from tests.support.erasure import FACT, SECRET, erase

BUDGET = "The budget is 40k."


@pytest.fixture
def spread(acme, fresh):
    """A fact that has reached every kind of copy."""
    writer = fresh(task=f"File this: {FACT}")
    source = writer.read(f"Dear reader. {FACT} Kind regards to all of you.", PAGE)
    writer.post("snapshots", state={"page": FACT})
    fact = writer.propose("observation", source=source, passage=FACT)
    fresh().note(f"Dear reader. {FACT} Kind regards to all of you.", PAGE, FACT)
    budget = fresh().look_up(BUDGET)

    reader = fresh()
    reader.fetch(fact, key="stored")
    both = [{"text": text, "parents": [id_of(p)]} for text, p in [(FACT, fact), (BUDGET, budget)]]
    summary = reader.propose("summary", claims=both)
    nested = fresh().summarise(f"{SECRET}, in short.", summary)
    reader.summarise(f"They have {SECRET}.", budget)
    reader.prefer("hourly", scope=SECRET)
    reader.post("snapshots", name=SECRET, state={"notes": SECRET})
    reader.use("draft_email", {"body": SECRET}, output=f"Saved.\n\n{FACT}")
    sent = reader.send(body=f"About {SECRET}")
    acme.reviewer.approve(sent, arguments={"body": f"On {SECRET}"}, reason=SECRET)
    acme.agent.claim(sent)
    acme.agent.report(sent, output="Sent.", receipt={"subject": SECRET})
    reader.propose("outcome", call=sent.id)
    acme.reviewer.reject(reader.send(body=SECRET), reason=f"Not {SECRET}!")
    queued = reader.call("send_email", {"draft": 1}, content={"draft": SECRET})
    assert len(places_holding(SECRET)) >= 8
    return SimpleNamespace(**locals())


@pytest.mark.parametrize("kind", ["record", "source", "user"])
def test_no_table_or_index_holds_the_text_afterwards(acme, spread, kind):
    target = {"record": id_of(spread.fact), "source": spread.source, "user": "user-1"}[kind]
    namespace = Record.objects.get(id=id_of(spread.fact)).namespace_id
    (term,) = terms.of_record(SECRET)[0]
    indexed = Posting.objects.filter(term=postings.key(namespace, term))
    assert indexed.exists()
    plain_digest = Source.objects.get(id=spread.source).digest

    erase(acme, **{kind: target})

    assert places_holding(SECRET) == places_holding(plain_digest) == []
    assert not indexed.exists()


def test_a_summary_loses_the_fact_and_keeps_the_rest(acme, fresh, spread):
    erase(acme, record=id_of(spread.fact))

    withheld = fresh().fetch(spread.fact, spread.summary, spread.nested).withheld
    assert {each.reason for each in withheld} == {"erased"}
    assert Record.objects.get(rebuilt_from=id_of(spread.summary)).text == BUDGET
    assert spread.reader.fetch(spread.fact, key="stored").records == []


def test_tombstones_and_lineage_stay_and_the_rest_of_the_source_too(acme, spread):
    before = Citation.objects.count(), Exposure.objects.count()

    erase(acme, record=id_of(spread.fact))

    assert (Citation.objects.count(), Exposure.objects.count()) >= before
    assert Source.objects.get(id=spread.source).text.endswith("Kind regards to all of you.")
    assert AuditEvent.objects.get(action="erasure.done").subject == id_of(spread.fact)


def test_a_waiting_call_is_cancelled_and_cannot_come_back_empty(acme, spread):
    erase(acme, source=spread.source)

    assert acme.agent.poll(spread.queued).state == "cancelled"
    assert acme.agent.act("rerequest", spread.queued, expect=409).code == "erased"


def test_earlier_versions_go_too(acme, fresh):
    old = fresh().prefer("zugzwang@old.test", "report.recipient")
    fresh().confirm(old)
    new = fresh().prefer("zugzwang@new.test", "report.recipient")
    fresh().confirm(new)

    erase(acme, record=id_of(new))

    assert places_holding(SECRET) == []


def test_another_users_own_words_are_left_alone(acme, fresh):
    mine, other = fresh().prefer("weekly"), fresh(user="other")
    other.prefer("weekly")
    call = other.send()

    erase(acme, record=id_of(mine))

    assert other.values() == ["weekly"]
    assert Source.objects.filter(digest=digest("Please use weekly for my reports.")).count() == 1
    assert Call.objects.get(id=call.id).arguments


def test_a_short_passage_goes_from_its_own_source_and_from_no_other(acme, fresh):
    short, other = fresh().note("Yes."), fresh().note("Yes. Eyes matter.", "https://other.test/")

    erase(acme, record=id_of(short))

    assert sorted(Source.objects.values_list("text", flat=True)) == ["Yes. Eyes matter.", "████"]
    assert fresh().fetch(other).records


def test_an_erased_user_comes_back_as_a_stranger(acme, fresh):
    old = fresh(user="zugzwang@example.com")
    old.confirm(old.prefer("a@b.test", "report.recipient"))

    erase(acme, user="zugzwang@example.com")

    assert places_holding(SECRET) == []
    assert (old.send().decision, SearchEntry.objects.count()) == ("deny", 0)
    assert fresh(user="zugzwang@example.com").send().decision == "allow"


def test_a_users_words_go_from_a_run_that_read_them_in_a_store(acme, fresh):
    mine = fresh()
    mine.say(FACT)
    mine.use("draft_email", {"body": FACT})
    fresh(user="other").use("read_drafts", output=f"Drafts follow. {FACT}")

    erase(acme, user="user-1")

    assert places_holding(SECRET) == []


def test_a_preview_changes_nothing(acme, spread):
    counts = acme.security.post("/erasures/preview", source=spread.source)

    assert places_holding(SECRET)
    assert dict(erase(acme, source=spread.source)) == {**counts, "id": ANY, "finished": True}


def test_only_the_tenants_security_staff_erase(acme, rival, fresh):
    target = {"record": id_of(fresh().note(FACT)), "reason": "Asked to."}

    for role in (acme.agent, acme.admin, acme.reviewer):
        role.post("/erasures", expect=403, **target)
    rival.security.post("/erasures", expect=404, **target)
    acme.security.post("/erasures", expect=400, user="user-1", **target)

    assert places_holding(SECRET)


def test_the_default_installs_files_keep_nothing_either(make_stack):
    stack = make_stack(worker=False)
    tenant = stack.tenant()
    agent = tenant.api()
    run = agent.post("/runs", json={"user": "kim"}).json()["id"]
    agent.post(f"/runs/{run}/messages", json={"author": "user", "text": FACT * 500})

    tenant.api("security").post("/erasures", json={"user": "kim", "reason": "Asked to."})

    files = [path for path in stack.home.rglob("*") if path.is_file()]
    assert [path for path in files if SECRET.encode() in path.read_bytes()] == []
