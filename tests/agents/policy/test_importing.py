"""Importing and exporting the whole policy through the API."""

import json
from datetime import timedelta
from pathlib import Path

import pytest
from django.utils import timezone

from agents.actors import Actor
from agents.errors import Invalid
from agents.identity import keys
from agents.identity.tenants import create_tenant
from agents.models import Agent, AuditEvent, ReviewGroup, StandingPlan, StoredRequest
from tests.support.cast import Api
from tests.support.policy import OFFICE
from tests.support.tools import register, tool

REPLY = """
[plans.reply]
tool = "send_email"
arguments = { to = { equals = "ann@acme.test" } }
"""
MORE = """
[plans."Tell \\"them\\""]
tool = "send"
arguments = { to = { one_of = ["a\\u202e@b.test", nan, 1.0, true] } }
uses = 3
agent = "Help desk"
expires_at = 2999-01-31T09:00:00.5+02:00

[agents.nightly]
unattended = true
writers = "outsiders"
observe_mode = true
"""


@pytest.fixture
def empty(db):
    """An admin of a tenant that has nothing yet."""
    operator = Actor.operator(create_tenant(slug="empty").id)
    return Api(keys.create_key(actor=operator, role="admin", name="ci")[1])


def load(admin, toml, **fields):
    return admin.post("/policy", toml=toml, **fields)


def said(answer):
    return [change.summary for change in answer.changes]


def reply(run):
    return run.call("send_email", {"to": "ann@acme.test"}).decision


def test_every_section_imports_into_an_empty_tenant(empty):
    answer = load(empty, OFFICE + MORE)
    assert answer.summary.splitlines() == [
        "Changed 2 of 2 audiences: hr, staff.",
        "Changed 4 of 4 labels: post_to_forum, read_hr_file, refund, send.",
        'Changed 2 of 2 plans: Tell "them", reply.',
        "Changed 2 of 2 agents: Help desk, nightly.",
    ]
    agent = Agent.objects.get(name="nightly")
    assert (agent.unattended, agent.writers, agent.observe_mode) == (True, "outsiders", True)
    assert not agent.keys.exists()
    assert ReviewGroup.objects.get().name == "finance"
    assert len(answer.warnings) == 3  # the group, the prerequisite's tool and the plan's agent
    event = AuditEvent.objects.get(action="policy.imported")
    assert event.detail == {"audiences": 2, "tools": 4, "plans": 2, "agents": 2}
    assert "acme.test" not in json.dumps(list(AuditEvent.objects.values_list("detail")))


def test_export_import_and_export_give_the_same_bytes(acme, empty):
    version = load(acme.admin, OFFICE + MORE).version
    export = acme.admin.get("/policy")
    assert export.version == version
    assert export.toml.startswith(
        "[audiences]\n"
        'hr = { members = ["hana@acme.test", "omar@acme.test"], address = "people@acme.test" }\n'
        'staff = ["*@acme.test"]\n\n[tools.'
    )
    assert '\n    { max = 1, per = "tenant", by = "order", then = "review" },\n' in export.toml
    assert "\u202e" not in export.toml
    rows = AuditEvent.objects.count()
    assert load(acme.admin, export.toml).changes == []
    assert AuditEvent.objects.count() == rows
    load(empty, export.toml)
    assert empty.get("/policy").toml == acme.admin.get("/policy").toml == export.toml


def test_a_plan_that_its_label_has_ruled_out_is_exported_and_imported_as_dormant(acme, empty):
    load(acme.admin, REPLY)
    (warning,) = load(acme.admin, "[tools.send_email]\nalways_review = true").warnings
    assert "the standing plan reply allows no call" in warning
    load(empty, export := acme.admin.get("/policy").toml)
    assert empty.get("/policy").toml == export
    assert export.endswith("dormant = true\n")
    assert load(acme.admin, export).changes == []
    load(acme.admin, export.replace("dormant = true", ""), expect=400)
    awake = load(acme.admin, export.replace("always_review = true", ""), expect=400)
    assert "now allows this plan" in awake.detail


def test_a_dormant_plan_allows_no_call(acme, tainted):
    load(
        acme.admin,
        "[tools.send_email]\n" + REPLY.replace("equals = ", "any = true } }\ndormant = true #"),
    )
    assert StandingPlan.objects.get().live
    assert reply(tainted) == "review"


def test_an_export_imports_though_a_prerequisite_looks_like_a_misspelling(acme, empty):
    acme.label("get_orders", source=False)
    acme.label("pay", requires=[{"tool": "get_order"}])
    load(empty, export := acme.admin.get("/policy").toml)
    load(acme.admin, export)
    assert empty.get("/policy").toml == acme.admin.get("/policy").toml == export


@pytest.mark.parametrize("field", ["audience", "publishes_to"])
def test_a_label_cannot_be_saved_with_an_unknown_audience(acme, field):
    load(acme.admin, 'audiences.staff = ["*@acme.test"]')
    with pytest.raises(Invalid, match=r"no audience named staf.*Did you mean staff"):
        acme.label("pay", **{field: ["staf"]})


@pytest.mark.parametrize(
    ("limit", "group", "status"),
    [("TOOLS_PER_TENANT", "a", 413), ("REVIEW_GROUPS", "a", 400), ("AUDIENCES", "a\u200b", 400)],
)
def test_a_dry_run_is_refused_as_the_import_is(acme, monkeypatch, limit, group, status):
    monkeypatch.setattr(f"agents.limits.{limit}", 0)
    text = f'tools.new.rules = [{{ when = {{}}, then = "review", group = "{group}" }}]'
    dry, real = (load(acme.admin, text, dry_run=dry, expect=status) for dry in (True, False))
    assert dry.detail == real.detail
    assert "at most 0" in dry.detail or "invisible" in dry.detail


def test_expired_plans_leave_room_for_an_import(acme, monkeypatch):
    monkeypatch.setattr("agents.limits.STANDING_PLANS", 1)
    load(acme.admin, REPLY)
    StandingPlan.objects.update(expires_at=timezone.now() - timedelta(days=1))
    assert said(load(acme.admin, REPLY.replace("reply", "other"))) == ["Adds the plan other."]


def test_an_audience_of_ten_thousand_addresses_fits(acme):
    members = [f"{'long.name.' * 5}{number}@staff.acme.test" for number in range(10_000)]
    load(acme.admin, f"audiences.all = {json.dumps(members)}")
    export = acme.admin.get("/policy").toml
    (change,) = load(acme.admin, export.replace(members[5000], "new@acme.test")).changes
    assert change.details == [f'members: adds "new@acme.test"; removes "{members[5000]}"']


def test_an_unchanged_plan_keeps_its_id_and_its_spent_uses(acme, tainted):
    load(acme.admin, REPLY)
    plan = StandingPlan.objects.get()
    assert reply(tainted) == "allow"
    assert said(load(acme.admin, REPLY + "[tools.new]")) == ["Adds the label of new."]
    assert StandingPlan.objects.get() == plan
    assert reply(tainted) == "review"
    (change,) = load(acme.admin, REPLY + "uses = 2").changes
    assert change.summary == "Changes the plan reply, whose uses start again."
    assert change.details == ["uses: 1 → 2"]
    assert reply(tainted) == "allow"


def test_plans_are_retired_only_by_a_file_that_has_the_section(acme, tainted):
    load(acme.admin, REPLY)
    load(acme.admin, "[tools.new]")
    assert StandingPlan.objects.get().live
    assert said(load(acme.admin, "[plans]")) == ["Retires the plan reply."]
    assert reply(tainted) == "review"


def test_an_expired_plan_can_be_renewed(acme, tainted):
    load(acme.admin, REPLY)
    StandingPlan.objects.update(expires_at=timezone.now() - timedelta(days=1))
    assert said(load(acme.admin, REPLY)) == ["Adds the plan reply."]
    assert reply(tainted) == "allow"


def test_true_is_not_taken_for_one(acme):
    for value in ("1", "true"):
        load(acme.admin, f"tools.get.low_risk_when.n.one_of = [{value}]")
    assert tool(acme, "get").label.low_risk_when["n"]["one_of"][0] is True


def test_a_change_says_what_it_means(acme):
    text = acme.admin.get("/policy").toml.replace('when_tainted = "block"\n', "")
    (change,) = load(acme.admin, text, dry_run=True).changes
    assert change.details == ['when_tainted: "block" → "review"']
    assert change.effects == [
        "No longer: A tainted run's risky call is denied.",
        "Now: A tainted run's risky call waits for review, unless it fits a plan.",
    ]


def test_a_first_label_says_how_it_differs_from_having_none(acme):
    (change,) = load(acme.admin, "[tools.new]\nsource = false").changes
    assert change.effects == [
        "No longer: Outsiders can write its output, so calling it taints the run."
    ]


def test_a_dry_run_replays_and_changes_nothing_at_all(acme, queued):
    acme.reviewer.reject(queued)
    before, rows = acme.admin.get("/policy"), AuditEvent.objects.count()
    looser = OFFICE + MORE + "[tools.send_email]\nsink_risk = 'low'"
    answer = load(acme.admin, looser, dry_run=True, key="k")
    (group,) = answer.replay.groups
    assert (group.alarming, [call.id for call in group.calls]) == (True, [queued.id])
    assert acme.admin.get("/policy").version == answer.version == before.version
    assert AuditEvent.objects.count() == rows
    assert ReviewGroup.objects.count() == StoredRequest.objects.count() == 0
    real = load(acme.admin, looser, key="k")
    assert (real.changes, real.replay.headline) == (answer.changes, answer.replay.headline)


def test_a_refusal_at_the_last_step_leaves_nothing_behind(acme, monkeypatch):
    before = acme.admin.get("/policy").toml
    monkeypatch.setattr("agents.limits.STANDING_PLANS", 1)
    load(acme.admin, OFFICE + MORE, expect=413)
    assert acme.admin.get("/policy").toml == before
    assert ReviewGroup.objects.count() == Agent.objects.count() == 0


def test_a_mistake_has_its_line_in_the_problem_document(acme):
    assert load(acme.admin, "[tools.a]\n\nsorce = true", expect=400).line == 3
    assert "Line 2" in load(acme.admin, "\n# \ud800", expect=400).detail


def test_an_import_can_insist_on_the_version_that_it_started_from(acme):
    version = acme.admin.get("/policy").version
    acme.label("pay", approvals=2)
    for dry_run in (True, False):
        assert (
            load(acme.admin, REPLY, if_version=version, dry_run=dry_run, expect=409).code == "stale"
        )
    version = load(acme.admin, REPLY, dry_run=True).version
    assert load(acme.admin, REPLY, if_version=version).version != version


@pytest.mark.parametrize("field", ["dryRun", "dry-run", "version"])
def test_a_misspelt_safeguard_is_not_ignored(acme, field):
    load(acme.admin, REPLY, expect=400, **{field: True})
    assert not StandingPlan.objects.exists()


def test_a_repeated_request_does_not_undo_a_later_change(acme):
    fields = {"key": "k", "if_version": acme.admin.get("/policy").version}
    first = load(acme.admin, OFFICE, **fields)
    load(acme.admin, "[plans]")
    again = load(acme.admin, OFFICE, **fields)
    assert (said(again), again.version) == (said(first), first.version)
    assert not StandingPlan.objects.get().live
    assert "hana@" not in json.dumps(StoredRequest.objects.get().outcome)


def test_an_import_does_not_accept_a_changed_definition(acme):
    for description in ("Sends.", "Sends, and copies me."):
        register(acme, "send_email", description=description)
    assert "Accept its definition" in load(acme.admin, REPLY, expect=400).detail
    (warning,) = load(acme.admin, "[tools.send_email]\nsink_risk = 'low'").warnings
    assert "changed definition" in warning
    assert tool(acme, "send_email").effective_label.sink_risk == "high"


def test_only_the_policy_scope_opens_the_file(acme):
    for scope, status in (("policy", 200), ("settings", 403)):
        _, secret = keys.create_key(actor=acme.operator, role="admin", name="ci", scopes=[scope])
        Api(secret).get("/policy", status)
        load(Api(secret), REPLY, expect=status)


def test_cases_run_against_the_policy_in_force_or_as_a_file_would_make_it(acme):
    cases = 'cases = [{ tainted = true, tool = "pay", expect = "deny" }]'
    assert acme.admin.post("/policy/test", cases=cases).failures == []
    (failure,) = acme.admin.post("/policy/test", cases=cases, toml="[tools.pay]").failures
    assert "expected deny, got review" in failure.reason
    assert tool(acme, "pay").label.when_tainted == "block"


def test_the_manuals_example_imports_with_no_warning(empty):
    page = (Path(__file__).parents[3] / "docs/admins/policy.md").read_text()
    assert load(empty, page.split("```toml")[1].split("```")[0]).warnings == []


def test_an_import_gives_the_version_in_force_though_its_keys_are_in_another_order(acme):
    load(acme.admin, "tools.get.low_risk_when.n = { min = 1, max = 2 }")
    answer = load(acme.admin, "tools.get.low_risk_when.n = { max = 2, min = 1 }")
    assert (answer.changes, answer.version) == ([], acme.admin.get("/policy").version)
