import hashlib
import json

from tests.console.people import Visitor


def collected(api, **query):
    page = api.get("/audit", limit=5, **query)
    return page.entries + (collected(api, cursor=page.next) if page.next else [])


def test_the_pages_join_into_a_chain_that_an_outsider_can_check(acme, rival, queued):
    seal, entries = "", collected(acme.security)
    for number, entry in enumerate(entries, 1):
        assert (entry.pop("sequence"), entry.tenant) == (number, acme.tenant.id)
        stated = entry.pop("seal")
        text = json.dumps(entry, sort_keys=True, separators=(",", ":"))
        seal = hashlib.sha256(f"{seal}{text}".encode()).hexdigest()
        assert stated == seal
    assert "call.decided" in [entry.action for entry in entries]
    assert collected(acme.security, cursor=len(entries)) == []


def test_the_consoles_file_holds_the_same_entries(acme, queued):
    person, api = Visitor(acme, ["security"]), acme.security
    assert "audit/export" in person.get("audit/").html
    lines = person.http.get("/t/acme/audit/export").getvalue().splitlines()
    assert [json.loads(line) for line in lines] == collected(api)


def test_only_security_staff_export(acme):
    for api in (acme.agent, acme.reviewer, acme.admin):
        api.get("/audit", 403)
    Visitor(acme, ["admin", "reviewer"]).get("audit/export", 403)
