"""A restore loses writes, so every store counts as tainted until it is marked as emptied."""

import pytest

from agents.models import EndUser
from agents.runs import stores


@pytest.fixture
def send(acme, restore, lift):
    """Restore a backup with no write in it. `send(user)` is the rule for sending their draft."""
    restore()
    lift()
    acme.label("send_draft", source=False, reads=["drafts"], per="user")
    return lambda user="ana": acme.agent.run(user).call("send_draft", {}).rule


def test_a_store_taints_its_readers_until_it_is_emptied(acme, rival, send, sign_in):
    admin, run = sign_in("admin"), acme.agent.run()
    run.use("read_drafts")
    assert (run.get().tainted, send()) == (True, "tainted_store")
    assert "rst_" in admin.get(f"runs/{run.id}/").words
    assert "Tainted by a restore" in admin.get("tools/stores/").words
    assert "Mark emptied" in admin.get("tools/stores/drafts/").words
    assert "may have lost" not in admin.post("tools/stores/drafts/emptied").words
    assert send() == "clean_run"
    other = rival.agent.run()
    other.use("read_drafts")
    assert not other.get().tainted


def test_a_store_whose_label_was_lost_too_is_tainted(acme, send):
    stores.mark_emptied(actor=acme.operator, store="drafts")
    acme.label("publish", source=False, reads=["drafts", "notes"], store_key="path")
    assert acme.agent.run().call("publish", {"path": "a/b"}).rule == "tainted_store"


def test_emptying_one_users_part_clears_no_other(acme, send):
    send("bob")
    stores.mark_emptied(actor=acme.operator, store="drafts", user_id=EndUser.objects.get().id)
    assert (send("ana"), send("bob")) == ("tainted_store", "clean_run")


def test_emptying_counts_only_until_the_next_restore(acme, send, restore, lift):
    stores.mark_emptied(actor=acme.operator, store="drafts")
    restore()
    lift()
    assert send() == "tainted_store"
