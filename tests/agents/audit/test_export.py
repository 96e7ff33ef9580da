import hashlib
import json

from agents import audit
from agents.audit import chain
from agents.identity.members import set_roles
from agents.identity.tenants import set_disabled
from agents.models import Agent, EndUser, Member
from tests.support.backup import export
from tests.support.people import Visitor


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


def test_an_exported_entry_names_the_staff_and_agents_in_it(acme):
    kim = acme.key("reviewer", "Kim").actor
    set_roles(actor=acme.admin.actor, member=Member.objects.get(id=kim.id), roles=[])
    set_disabled(
        actor=acme.operator, subject=Agent.objects.get(id=acme.agent.actor.id), disabled=True
    )
    named = {
        entry["action"]: (entry["actor"]["name"], entry["detail"]["names"][entry["subject"]])
        for entry in map(json.loads, export(acme))
        if entry["action"] in ("member.roles_changed", "key.revoked", "agent.disabled")
    }
    assert named == {
        "member.roles_changed": ("admin", "Kim"),
        "key.revoked": ("admin", "Kim"),
        "agent.disabled": ("command line", "agent"),
    }


def test_a_users_name_is_beside_the_entries_so_that_erasure_reaches_it(acme):
    acme.agent.run(user="Alice Archer")
    page = acme.security.get("/audit")
    assert page.names[EndUser.objects.get().id] == "Alice Archer"
    assert "Alice" not in json.dumps(page.entries) + str(export(acme))
    acme.security.post("/erasures", user="Alice Archer", reason="Asked.")
    assert "Alice" not in json.dumps(acme.security.get("/audit"))
    assert chain.verify(acme.tenant.id).faults == []


def test_an_id_from_another_tenant_is_given_no_name(acme, rival):
    audit.record(acme.operator, "tool.seen", rival.key("admin", "Rival Rita").actor.id)
    assert "Rita" not in json.dumps(acme.security.get("/audit"))
