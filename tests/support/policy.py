"""A policy file that uses every section."""

OFFICE = """\
[audiences]
staff = ["*@acme.test"]
hr = { members = ["hana@acme.test", "omar@acme.test"], address = "people@acme.test" }

[tools.read_hr_file]
source = false
sink_risk = "low"
audience = ["hr"]                       # who may learn its output

[tools.send]
source = false
recipient_arguments = ["to", "cc"]      # who learns what the run knows
open_arguments = ["subject", "body"]
when_outside = "review"                 # or "block"

[tools.post_to_forum]
source = false
publishes_to = ["public"]

[tools.refund]
source = false
publishes_to = []                       # tells nobody anything
when_tainted = "plan_or_block"          # what fits a plan runs, and the rest is denied
rules = [{ when = { amount = { above = 200 } }, then = "review", group = "finance" }]
budgets = [{ sum = "amount", max = 1000, per = "user", window = "24h", then = "review" },
           { max = 1, per = "tenant", by = "order", then = "review" }]
requires = [{ tool = "look_up_order", same = ["order"], result = { total = { min = "{{arguments.amount}}" } } }]

[plans.reply]
tool = "send"
arguments = { to = { within_audience = true }, subject = { any = true }, body = { any = true, links_to = ["acme.test"] } }
"""  # noqa: E501 - an inline table has one line
