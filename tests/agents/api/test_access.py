"""Roles and tenants, on every route of the gate."""

import pytest

from agents.errors import Forbidden
from agents.gate.label import Label
from agents.identity import keys
from agents.models import Call
from agents.runs import stores
from agents.tools import registry

ROLES = {"agent", "reviewer", "admin", "security"}
ROUTES = {  # who may use it, and a valid body if it is a POST
    "/runs/{run}": (ROLES, None),
    "/runs/{run}/tools": ({"agent"}, None),
    "/runs/{run}/end": ({"agent", "admin", "security"}, {}),
    "/runs/{run}/messages": ({"agent"}, {"author": "user", "text": "Hi"}),
    "/runs/{run}/content": ({"agent"}, {"kind": "paste", "items": [{"text": "Hi"}]}),
    "/runs/{run}/marks": ({"agent"}, {"find": ["a"]}),
    "/runs/{run}/calls": ({"agent"}, {"tool": "calculate"}),
    "/runs/{run}/calls/batch": ({"agent"}, {"calls": [{"tool": "calculate"}]}),
    "/calls/{call}": (ROLES, None),
    "/calls/{call}/claim": ({"agent"}, {}),
    "/calls/{call}/result": ({"agent"}, {"output": "ok"}),
    "/calls/{call}/review": ({"reviewer"}, {"verdict": "approve", "version": 1}),
    "/calls/{call}/triage": (ROLES - {"agent"}, None),
    "/calls/{call}/reserve": ({"reviewer"}, {}),
    "/calls/{call}/unreserve": ({"reviewer"}, {}),
    "/calls/{call}/cancel": ({"agent", "reviewer", "security"}, {}),
    "/calls/{call}/rerequest": ({"agent", "reviewer"}, {}),
    "/calls/{call}/settle": ({"reviewer", "security"}, {"outcome": "failed", "evidence": "log"}),
}


def ask(api, route, call, expect):
    path, body = route.format(run=call.run, call=call.id), ROUTES[route][1]
    return api.get(path, expect) if body is None else api.post(path, expect, **body)


def test_every_route_refuses_every_other_role(acme, queued):
    for route, (roles, _) in ROUTES.items():
        for role in ROLES - roles:
            assert ask(getattr(acme, role), route, queued, 403).code == "forbidden"
    assert acme.agent.poll(queued).state == "queued"


def test_another_tenants_id_looks_like_one_that_never_existed(rival, queued):
    unknown = type(queued)(run="run_0", id="call_0")
    for route, (roles, _) in ROUTES.items():
        for api in (getattr(rival, role) for role in roles):
            assert ask(api, route, queued, 404).detail == ask(api, route, unknown, 404).detail
    assert rival.reviewer.get("/calls").calls == []


def test_an_agent_cannot_reach_another_agents_runs_or_calls(acme, queued):
    other = acme.key("agent", "other")
    for route in (route for route, (roles, _) in ROUTES.items() if "agent" in roles):
        ask(other, route, queued, 404)
    assert other.get("/calls").calls == []


@pytest.mark.parametrize("relation", ["parent", "continues", "rebuilds"])
def test_a_run_cannot_be_tied_to_another_tenants(rival, run, relation):
    rival.agent.post("/runs", 404, user="user-1", **{relation: run.id})


def test_labels_and_stores_stay_in_their_tenant(acme, rival, tainted):
    rival.label("send_email", sink_risk="low")
    tainted.use("draft_email")
    reader = rival.agent.run()
    reader.use("read_drafts")
    assert not reader.get().tainted
    assert tainted.send().decision == "review"


def test_the_body_cannot_name_a_tenant(acme, rival):
    call = acme.agent.run(tenant=rival.tenant.id).call("calculate", tenant=rival.tenant.id)
    assert Call.objects.get(id=call.id).tenant == acme.tenant


@pytest.mark.parametrize("role", ["agent", "reviewer", "security"])
def test_only_an_admin_labels_empties_a_store_or_makes_keys(acme, role):
    actor, loose = getattr(acme, role).actor, Label(sink_risk="low")
    with pytest.raises(Forbidden):
        registry.set_label(actor=actor, name="pay", label=loose)
    with pytest.raises(Forbidden):
        registry.import_labels(actor=actor, labels={"pay": loose})
    with pytest.raises(Forbidden):
        stores.mark_emptied(actor=actor, store="drafts")
    with pytest.raises(Forbidden):
        keys.create_key(actor=actor, role="reviewer", name="friend")
