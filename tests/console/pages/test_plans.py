import re

import pytest

from agents.models import StandingPlan
from tests.support.plans import plan, ticket
from tests.support.readers import POISON, read_for
from tests.support.tools import condition, rows

REPLY = {
    "name": "Reply <b>once</b>",
    "tool": "send_email",
    **rows("arguments", condition("to", "equals", "{{requester}}")),
    "uses": 1,
}


def test_a_plan_that_no_call_could_fit_says_why(acme, staff):
    schema = {"type": "object", "properties": {"to": {}, "body": {}}, "required": ["to"]}
    acme.agent.post("/tools", tools=[{"name": "send_email", "parameters": schema}])
    misspelt = rows("arguments", condition("too", "equals", "a"))
    shown = staff.post("tools/plans/new/", REPLY | misspelt).words
    assert "has no argument too" in shown
    assert "requires to, and the plan has no rule for it" in shown
    assert "The tool" not in staff.post("tools/plans/new/", REPLY, name="Spelt right").words


def test_an_admin_adds_a_plan_sees_its_calls_and_retires_it(acme, staff):
    staff.post("tools/plans/new/", REPLY)
    made = StandingPlan.objects.get()
    call = ticket(acme.agent, requester="kim@a.test").call("send_email", {"to": "kim@a.test"})
    for path in (
        "tools/plans/",
        f"tools/plans/{made.id}/",
        f"queue/{call.id}/",
        f"runs/{call.run}/",
    ):
        assert "Reply &lt;b&gt;once" in staff.get(path).html
    assert call.id in staff.get(f"tools/plans/{made.id}/").html
    staff.post(f"tools/plans/{made.id}/retire", {})
    assert "Retired" in staff.get("tools/plans/").words


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (condition("to", "any"), "leave open: to"),
        (condition("to", "min", "kim"), "number"),
        (condition("to", "equals", "{{ a }}"), "blank"),
        (condition("on", "equals", '"2026-01-31'), "in quotes"),
        (condition("to", "equals"), "Give a value"),
    ],
)
def test_a_wrong_plan_is_refused_with_its_cause(staff, arguments, cause):
    page = staff.http.post(staff.url("tools/plans/new/"), REPLY | rows("arguments", arguments))
    assert cause in " ".join(
        re.findall(r'class="(?:error|notice danger)".*', page.content.decode())
    )
    assert not StandingPlan.objects.exists()


def test_the_timeline_and_card_show_plans_readers_and_the_text(acme, staff):
    run = acme.agent.run()
    plan(run)
    call = run.send(body=read_for(run))
    timeline, card = staff.get(f"runs/{run.id}/").words, staff.get(f"queue/{call.id}/").words
    assert all(words in timeline for words in ("Planned", "A reader started", "A reader answered"))
    assert POISON in card
    assert "passed on a handle" in card


def test_an_admin_alone_turns_on_observe_mode_and_pages_mark_it(acme, staff, sign_in, tainted):
    path = f"runs/agents/{acme.agent.actor.id}/mode"
    sign_in("security").post(path, {"observe": ""}, 403)
    staff.post(path, {"observe": ""})
    call = tainted.send()
    for page in ("runs/", "runs/agents/", f"runs/{call.run}/", f"queue/{call.id}/", "keys/"):
        assert "Observe mode" in staff.get(page).words, page
    assert "would have sent it to review" in staff.get(f"queue/{call.id}/").words
