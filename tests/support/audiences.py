"""An office with an HR file that only Hana and Omar may learn, and ways to ask who may be told."""

from agents import audiences
from agents.gate.audience import Named

HANA, OMAR, FAY = "hana@acme.test", "omar@acme.test", "fay@acme.test"
CUSTOMER = "cy@shop.test"
SALARY = "Fay earns 50,000 a year."


def furnish(cast):
    named = {"hr": Named((HANA, OMAR), "people@acme.test"), "staff": Named(("*@acme.test",))}
    audiences.save(actor=cast.operator, audiences=named)
    cast.label("read_hr_file", source=False, sink_risk="low", audience=["hr"])
    cast.label("send_email", recipient_arguments=["to"], open_arguments=["subject", "body"])
    return cast


def unattended(cast):
    """Return an agent whose answers nobody reads."""
    agent = cast.key("agent", "nightly")
    cast.admin.post(f"/agents/{agent.actor.id}/mode", unattended=True)
    return agent


def may_tell(run, to):
    return run.send(to=to).rule != "outside_audience"


def plan_reply(run):
    """Declare a plan to mail those who are named in the audience."""
    rules = {"to": {"within_audience": True}, "subject": {"any": True}, "body": {"any": True}}
    run.post("plans", tool="send_email", arguments=rules, uses=20)
    return run


def may_reply(run, to):
    """Return whether a run that has `plan_reply` could mail this person unreviewed once tainted."""
    run.say("Hello", author="outsider", private=False)
    return run.send(to=to).rule == "planned"
