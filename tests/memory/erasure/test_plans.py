from agents.models import Plan
from tests.memory.erasure.everywhere import places_holding
from tests.support.erasure import age, sweep
from tests.support.readers import read_for

WORD = "Zugzwang"


def test_retention_reaches_plans_their_values_and_what_handles_stood_for(acme):
    acme.security.post("/retention", run_days=30, record_days=None)
    acme.agent.run(plan_values={"requester": WORD})
    run = acme.agent.run()
    run.post("plans", tool="send_email", arguments={"to": {"equals": WORD}})
    run.post("readers", schema={"type": "object", "properties": {"a": {"enum": [WORD]}}})
    handle = read_for(run, WORD)
    acme.agent.act("cancel", run.send(subject=WORD, body=handle))
    assert places_holding(WORD)
    age()
    sweep()
    assert not places_holding(WORD)
    assert Plan.objects.get().uses == 0  # or, with no rules left, it would fit an empty call
    assert run.post("resolve", value=handle).rule == "unknown_handle"
