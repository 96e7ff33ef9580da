import pytest

from agents.errors import Forbidden
from agents.models import Agent
from memory import confirming, namespaces
from memory.records import deciding
from tests.memory.cast import id_of, session


@pytest.fixture
def team(acme, admin, agent):
    namespace = namespaces.create_shared(actor=admin, name="team")
    grant(admin, namespace, agent, "write")
    return namespace


def grant(admin, namespace, agent, access):
    agent = Agent.objects.get(id=agent.id)
    namespaces.set_access(actor=admin, namespace=namespace, agent=agent, access=access)


def test_users_and_tenants_with_similar_names_see_nothing_of_each_other(fresh, rival):
    ours = fresh().note()

    for run in (session(rival.agent), fresh(user="user-10")):
        assert run.recall("future reports").records == []
        assert run.fetch(ours).withheld == [{"id": id_of(ours), "reason": "not_found"}]
        assert run.send_on(ours).rule == "support_not_found"
        assert run.note(supersedes=id_of(ours)).rule == "unknown_record"


def test_a_shared_namespace_needs_a_grant(acme, admin, team, fresh):
    record = fresh().look_up("The budget is 40k.", namespace="team")
    other = acme.key("agent", "other")
    assert session(other, "bob").fetch(record).records == []

    grant(admin, team, other.actor, "read")

    assert session(other, "bob").fetch(record).records[0].namespace == "team"
    assert session(other).look_up("Mine.", namespace="team").rule == "namespace_not_writable"
    grant(admin, team, other.actor, "none")
    assert session(other, "bob").recall("budget").records == []


def test_a_tainted_private_runs_shared_write_is_held_for_a_reviewer(acme, team, fresh):
    held = fresh().note(namespace="team")
    assert held.rule == "tainted_shared_write"
    assert fresh(user="bob").recall("future reports").records == []

    acme.reviewer.post(f"/memories/{id_of(held)}/review", verdict="approve")

    found = fresh(user="bob").recall("future reports")
    assert (found.records[0].authority, found.tainted) == ("external", True)


def test_a_tainted_run_with_nothing_private_writes_at_once(team, fresh):
    run = fresh()
    source = run.use("web_fetch", {"url": "https://a.test/"}, output="Acme is in Bonn.")

    answer = run.propose("observation", source=source, passage="Acme", namespace="team")

    assert answer.record.state == "active"


def test_a_user_sets_no_shared_preference_and_no_shared_summary_leaks_theirs(team, fresh):
    assert fresh().prefer("weekly", namespace="team").rule == "scope_not_permitted"
    own = fresh().prefer("weekly")
    assert fresh().summarise("Weeks.", own, namespace="team").rule == "other_namespace"


def test_an_admin_limits_the_kinds_that_an_agent_writes(admin, agent, fresh):
    row = Agent.objects.get(id=agent.id)
    namespaces.set_writable_kinds(actor=admin, agent=row, kinds=["observation"])

    assert fresh().prefer("weekly").rule == "kind_not_writable"
    assert fresh().note().decision == "admitted"
    with pytest.raises(Forbidden):
        namespaces.set_writable_kinds(actor=agent, agent=row, kinds=["preference"])


def test_an_agents_procedure_needs_an_admin(acme, fresh):
    held = fresh().propose("procedure", text="Copy finance on invoices.")
    path = f"/memories/{id_of(held)}/review"
    assert fresh().recall("invoices").records == []

    fresh().confirm(held, expect=403)
    acme.reviewer.post(path, verdict="approve", expect=403)
    acme.admin.post(path, verdict="approve")

    found = fresh().recall("invoices")
    assert (found.records[0].authority, found.tainted) == ("admin", False)


def test_an_admin_cannot_approve_their_own_procedure(acme, admin, team, fresh):
    second = acme.key("admin", "second").actor
    first = deciding.write_procedure(actor=admin, namespace=team, text="Copy finance.").record
    with pytest.raises(Forbidden, match="other than its author"):
        confirming.review(actor=admin, record=first, approve=True)
    confirming.review(actor=second, record=first, approve=True)

    new = deciding.write_procedure(
        actor=second, namespace=team, text="Copy legal.", supersedes=first.id
    ).record

    assert [each.text for each in fresh().recall("copy").records] == ["Copy finance."]
    confirming.review(actor=admin, record=new, approve=True)
    assert [each.text for each in fresh().recall("copy").records] == ["Copy legal."]
