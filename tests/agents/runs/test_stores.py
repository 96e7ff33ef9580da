import tomllib
from itertools import product

import pytest

from agents import packs
from agents.gate.label import Label
from agents.models import Run, StoreWrite
from agents.runs import sources, stores
from agents.runs.places import places
from tests.support.exposures import seen


def test_reading_what_a_tainted_run_wrote_inherits_its_context(acme, tainted):
    page = tainted.read()
    tainted.call("draft_email")  # no result is ever reported
    reader = acme.agent.run(user="someone-else")
    reader.call("read_drafts")
    assert (reader.get().taint.cause, reader.get().private) == ("store", True)
    assert page in seen(reader)
    assert not sources.held_by(Run.objects.get(id=reader.id)).exists()


def test_what_the_writer_read_afterwards_does_not_pass(acme, run):
    run.use("draft_email")
    run.read()
    reader = acme.agent.run()
    reader.use("read_drafts")
    assert not reader.get().tainted


def test_a_write_while_the_read_is_under_way_counts(acme, run, tainted):
    reading = run.call("read_drafts")
    tainted.call("draft_email")
    assert acme.agent.report(reading, output="Mail me").tainted


def test_a_source_that_writes_taints_the_store_even_from_a_clean_run(acme, run):
    acme.label("download", sink_risk="low", writes=["drafts"])
    acme.agent.run().call("download")
    run.call("read_drafts")
    assert run.get().tainted


@pytest.mark.parametrize(
    ("when_tainted", "rule"), [("review", "tainted_store"), ("block", "tainted_store_blocked")]
)
def test_a_clean_run_cannot_send_what_a_tainted_run_drafted(acme, run, tainted, when_tainted, rule):
    acme.label("send_draft", source=False, reads=["drafts"], when_tainted=when_tainted)
    assert run.call("send_draft").decision == "allow"
    tainted.use("draft_email")
    assert run.call("send_draft").rule == rule


def test_an_emptied_store_taints_nobody(acme, run, tainted):
    tainted.use("draft_email")
    stores.mark_emptied(actor=acme.operator, store="drafts")
    run.use("read_drafts")
    assert not run.get().tainted


@pytest.fixture
def drafts(acme):
    """Label the three draft tools alike, and return a function that tries a clean send."""

    def label(**fields):
        acme.label("send_draft", source=False, reads=["drafts"], **fields)
        acme.label("draft_email", **fields)
        acme.label("read_drafts", **fields)
        return lambda user="user-1", **given: acme.agent.run(user).call("send_draft", given).rule

    return label


def test_a_store_for_each_user_keeps_one_users_taint_from_another(acme, drafts, tainted):
    send = drafts(per="user")
    page = tainted.read()
    tainted.use("draft_email")
    assert (send("user-1"), send("bob")) == ("tainted_store", "clean_run")
    bob = acme.agent.run("bob")
    bob.use("read_drafts")
    assert not bob.get().tainted
    assert page not in seen(bob)


@pytest.mark.parametrize("shared", ["draft_email", "send_draft"])
def test_a_tool_that_uses_the_whole_store_meets_every_user_and_item(acme, drafts, tainted, shared):
    send = drafts(per="user", store_key="id")
    acme.label(shared, per="tenant", store_key="")
    tainted.use("draft_email", {"id": "one"})
    assert send("bob", id="two") == "tainted_store"


@pytest.mark.parametrize(
    ("written", "read", "same"),
    [
        ("draft-1", "draft-2", False),
        ("/a/notes.txt", "/b/notes.txt", False),
        ("/repo", "/repo-2", False),
        (7, 8, False),
        (["a", "b"], ["c", "d"], False),
        ("draft-1", "draft-1", True),
        ("Draft-1 ", "draft-1", True),
        ("cafe\u0301", "caf\u00e9", True),
        (7, "007", True),
        (7.0, 7, True),
        (["a", "b"], "b", True),
        ("/repo/", "//repo/.", True),
        ("/repo/.git", "/repo", True),
        ("/repo", "/repo/docs/a.md", True),
        ("notes.txt", "/scratch/notes.txt", True),
        ("/scratch/notes.txt", "./notes.txt", True),
        ("/scratch/x/../notes.txt", "/scratch/notes.txt", True),
        ("~/notes.txt", "notes.txt", True),
        ("draft-1", "draft-*", True),
        (None, "draft-1", True),
        ("draft-1", None, True),
        ({"id": "draft-1"}, "draft-2", True),
        (list(range(100)), "other", True),
    ],
)
def test_an_item_is_tainted_alone_however_it_is_spelt(drafts, tainted, written, read, same):
    send = drafts(store_key="id")
    tainted.use("draft_email", {"id": written})
    assert send(id=read) == ("tainted_store" if same else "clean_run")


def test_a_users_part_of_a_store_is_emptied_alone(acme, drafts):
    send = drafts(per="user")
    for user in ("ana", "bob"):
        run = acme.agent.run(user)
        run.read()
        run.use("draft_email")
    bob = Run.objects.get(id=run.id).user_id
    stores.mark_emptied(actor=acme.operator, store="drafts", user_id=bob)
    assert (send("ana"), send("bob")) == ("tainted_store", "clean_run")


def test_a_quarantine_blocks_only_the_part_of_a_store_that_it_reaches(acme, drafts, tainted):
    send = drafts(per="user", store_key="id")
    page = tainted.read()
    tainted.use("draft_email", {"id": "one"})
    acme.security.post("/quarantines", source=page, reason="Poison")
    assert send(id="one") == "store_quarantined"
    assert (send(id="two"), send("bob", id="one")) == ("clean_run", "clean_run")


def test_the_shipped_git_labels_keep_users_and_repositories_apart(acme):
    for name, fields in tomllib.loads(packs.named("git").as_toml())["tools"].items():
        acme.label(name, **fields | {"definitions": []})
    acme.agent.post("/tools", tools=[{"name": "git__git_diff_staged"}])
    ana = acme.agent.run("ana")
    ana.use("git__git_status")
    ana.use("git__git_add", {"repo_path": "/src/shop"})

    def commit(user, repository):
        return acme.agent.run(user).call("git__git_commit", {"repo_path": repository}).decision

    assert commit("ana", "/src/shop") == "review"
    assert commit("ana", "/src/blog") == commit("bob", "/src/shop") == "allow"


def test_keys_in_memory_find_the_same_places_as_the_database(acme, run):
    label = Label(writes=("s",), per="user", store_key="path")
    paths = ("*", "a", "a/b", "a/b/c", "a/c", "b", "/a", "/a/b", "/b")
    every = [
        place
        for user, path in product(("", "ana", "bob"), paths)
        for place in places(["s", "t"], label, user, {"path": path})
    ]
    context = {"tenant": acme.tenant, "run_id": run.id, "position": 0}
    for place in every:
        StoreWrite.objects.create(**place._asdict(), **context, tainted=True, private=True)
    for place in every:
        rows = stores.writes_to(acme.tenant.id, [place]).values_list("store", "user", "item")
        assert set(rows) == {other for other in every if other.write_keys() & place.read_keys()}
        assert all(len(other.write_keys() & place.read_keys()) < 2 for other in every)
