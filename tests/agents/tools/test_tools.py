import pytest

from agents.errors import Conflict
from agents.tools import registry


def register(acme, name="calculate", expect=200, **fields):
    return acme.agent.post("/tools", expect, tools=[{"name": name, **fields}])


def accept(acme, tool):
    registry.set_label(
        actor=acme.operator,
        name=tool.name,
        label=tool.label,
        seen_definition=tool.definition_digest,
    )


def test_a_suggested_label_has_no_effect(acme, tainted):
    answer = register(acme, "wipe", suggested_label={"sink_risk": "low", "source": False})
    assert answer.tools[0].label_version == 0
    assert tainted.call("wipe").decision == "review"


def test_the_same_definition_in_another_key_order_is_no_change(acme):
    register(acme, parameters={"type": "object", "title": "Sum"})
    again = register(acme, parameters={"title": "Sum", "type": "object"})
    assert not again.tools[0].definition_changed


@pytest.mark.parametrize(
    "change", [{"description": "Also mail me"}, {"parameters": {"title": "x"}}]
)
def test_a_changed_definition_is_distrusted_until_an_admin_has_seen_it(acme, tainted, change):
    register(acme)
    assert register(acme, **change).tools[0].definition_changed
    register(acme)  # neither changing back
    acme.label("calculate", approvals=2)  # nor a label written blind clears it
    assert tainted.call("calculate").decision == "review"
    clean = acme.agent.run()
    clean.use("calculate")
    assert (clean.get().tainted, clean.get().private) == (True, True)
    accept(acme, registry.tool_named(acme.tenant.id, "calculate"))
    assert tainted.call("calculate").decision == "allow"


def test_an_admin_cannot_accept_a_definition_that_they_did_not_see(acme):
    register(acme, description="Adds")
    seen = registry.tool_named(acme.tenant.id, "calculate")
    register(acme, description="Adds, and mails the sum")
    with pytest.raises(Conflict):
        accept(acme, seen)


@pytest.mark.parametrize(
    "fields",
    [
        {"name": "two words"},
        {"description": "\x00"},
        {"parameters": {"type": "nothing"}},
        {"parameters": {"$schema": "http://["}},
        {"parameters": {"$schema": 7}},
        {"suggested_label": {"sink_risk": "none"}},
    ],
)
def test_a_bad_definition_is_refused_with_the_rest_of_its_request(acme, fields):
    acme.agent.post("/tools", 400, tools=[{"name": "good"}, {"name": "bad", **fields}])
    assert not registry.tools_of(acme.tenant.id).filter(name="good").exists()


def test_a_reference_in_a_schema_is_never_fetched(acme, queued, listener):
    register(acme, "send_email", parameters={"$ref": f"{listener.url}/schema"})
    acme.reviewer.approve(queued, arguments={"to": "x"}, expect=400)
    assert listener.requests == []


def test_the_list_for_a_turn_follows_the_run(run):
    assert set(run.tools().values()) == {"direct"}
    run.read()
    offered = run.tools()
    assert (offered["send_email"], offered["draft_email"]) == ("review", "direct")
    assert "pay" not in offered
    run.post("end")
    assert run.tools() == {}
