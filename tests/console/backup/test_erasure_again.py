"""An erasure that a restore undid is made again from the old install's audit log."""

from agents.models import Source
from console.backup.replaying import replay
from tests.support.erasure import FACT, as_if_large, erase


def test_it_blots_the_same_copies_and_no_more(acme, run, restore):
    run.use("draft_email", {"body": "My passport number is 12345678."})
    other = acme.agent.run("other")
    listing = other.use("read_drafts", output="Two drafts: 12345678, and the printer lease.")
    log = restore(lambda: acme.security.post("/erasures", reason="Asked.", user="user-1"))
    assert "12345678" in Source.objects.get(id=listing).text

    replay(actor=acme.operator, lines=log)

    assert Source.objects.get(id=listing).text == "Two drafts: ████████, and the printer lease."


def test_a_large_erasure_that_had_only_begun_is_carried_to_its_end(acme, run, restore, monkeypatch):
    as_if_large(monkeypatch)
    source = run.say(FACT)
    log = restore(lambda: erase(acme, user="user-1", wait=False))
    assert Source.objects.get(id=source).text == FACT

    replay(actor=acme.operator, lines=log)

    assert Source.objects.get(id=source).text == ""
