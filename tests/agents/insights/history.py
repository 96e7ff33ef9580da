"""Pasts for a replay or an insight to look at."""

from datetime import timedelta

from django.db.models import F

from agents.gate.label import Label
from agents.insights.replay.dry_run import try_labels
from agents.insights.suggestions import suggest
from agents.models import Call, TaintEvent
from agents.tools import registry


def replayed(cast, tool, **changes):
    fields = registry.tool_named(cast.tenant.id, tool).label.as_fields()
    return try_labels(actor=cast.operator, labels={tool: Label.parse({**fields, **changes})})


def changes(report):
    return {change.call: change.after.decision for change in report.changes}


def backdate(call, **span):
    ago = timedelta(**span)
    Call.objects.filter(id=call.id).update(
        created_at=F("created_at") - ago, reviewed_at=F("reviewed_at") - ago
    )


def ticket(cast, requester="kim@a.test", **fields):
    run = cast.agent.run(plan_values={"requester": requester}, **fields)
    run.say("Where is my order?", author="outsider")
    return run


def replies(cast, count=10, *, days=3, runs=None, **arguments):
    """Approved replies, each to its own ticket's requester unless `arguments` says otherwise."""
    tickets = [ticket(cast, f"c{index}@a.test") for index in range(runs or count)]
    TaintEvent.objects.filter(run__in=[each.id for each in tickets]).update(
        created_at=F("created_at") - timedelta(days=days)
    )
    calls = []
    for index in range(count):
        which = index % len(tickets)
        mail = {"to": f"c{which}@a.test", "body": f"Answer {index}", **arguments}
        calls.append(cast.reviewer.approve(tickets[which].send(**mail)))
        backdate(calls[-1], days=index % days)
    return calls


def insight_pages(acme, forms):
    """For the hostile-forms test."""
    acme.label("send_email", open_arguments=["body"])
    acme.agent = acme.key("agent", forms["breakout"])
    replies(acme, subject=forms["img"])
    for form in forms.values():
        run = acme.agent.run(task=form)
        run.say(form)
        run.read()
        acme.reviewer.approve(run.call("post", {form[:50]: form}))
    watched = acme.key("agent", forms["img"])
    acme.admin.post(f"/agents/{watched.actor.id}/mode", observe_mode=True)
    run = watched.run()
    run.read()
    run.send()
    return ["insights/", f"tools/plans/new/?suggestion={suggest(acme.operator)[0].key}"]
