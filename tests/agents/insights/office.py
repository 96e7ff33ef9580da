"""A policy that uses every limit."""

POLICY = """
[audiences]
staff = ["*@acme.test"]
hr = { members = ["hana@acme.test", "omar@acme.test"], address = "people@acme.test" }

[agents]
desk = {}
nightly = { unattended = true }
watched = { observe_mode = true }

[tools]
inbox = { source = true, sink_risk = "low", private = false }
hr_file = { source = false, sink_risk = "low", audience = ["hr"] }
look_up = { source = false, sink_risk = "low" }
save = { source = false, sink_risk = "low", private = false, writes = ["notes"], per = "user" }
load = { source = false, sink_risk = "low", private = false, reads = ["notes"], per = "user" }

[tools.forum]
source = false
sink_risk = "low"
private = false
publishes_to = ["staff"]
when_outside = "block"

[tools.send]
source = false
private = false
recipient_arguments = ["to"]
budgets = [{ max = 3, then = "review" }, { max = 12, per = "agent" }]

[tools.refund]
source = false
private = false
publishes_to = []
when_tainted = "plan_or_block"
rules = [{ when = { amount = { above = 20 } }, then = "review" }]
budgets = [
    { sum = "amount", max = 50, per = "user", window = "24h", then = "review" },
    { max = 5, per = "tenant", by = "order" },
]

[[tools.refund.requires]]
tool = "look_up"
same = ["order"]
result = { total = { min = "{{arguments.amount}}" } }

[plans.reply]
tool = "send"
arguments = { to = { within_audience = true } }

[plans.refund]
tool = "refund"
agent = "desk"
uses = 2
arguments = { order = { equals = "{{order}}" }, amount = { max = 30 } }
"""
