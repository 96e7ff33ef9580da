"""The box on a tool's page that tries a call."""

from agents import audiences
from agents.gate.audience import Named
from tests.contract.sending import stored
from tests.support.tools import rows

PAY = "tools/tool/pay/try/"


def values(**given):
    return [{"name": name, "value": value} for name, value in given.items()]


def call(*before, **arguments):
    return rows("try-arguments", *values(**arguments)) | rows("try-after", *before)


def test_a_tried_call_names_its_outsider_and_saves_nothing(acme, sign_in):
    audiences.save(actor=acme.operator, audiences={"hr": Named(("hana@acme.test",))})
    acme.label("read_hr_file", source=False, sink_risk="low", audience=["hr"])
    acme.label("pay", recipient_arguments=["to"])
    reviewer, sent = sign_in("reviewer"), {"try-user": "hana@acme.test"}
    steps, before = ({"tool": "calculate"}, {"tool": "read_hr_file"}), stored()
    words = reviewer.post(PAY, sent | call(*steps, to="fay@acme.test")).words
    assert "Waits for review by outside_audience" in words
    assert "fay@acme.test may not learn what read_hr_file returned." in words
    assert "fay@acme.test" not in words.partition("The model would be told")[2]
    assert (
        "Allowed by clean_run" in reviewer.post(PAY, sent | call(*steps, to="hana@acme.test")).words
    )
    assert stored() == before


def test_earlier_calls_meet_prerequisites_and_spend_budgets(acme, staff):
    enough = {"total": {"min": "{{arguments.amount}}"}}
    acme.label(
        "pay",
        requires=[{"tool": "calculate", "result": enough}],
        budgets=[{"sum": "amount", "max": 1000, "window": "24h"}],
    )
    looked_up = {"tool": "calculate", "output": '{"total": 500}'}
    paid = {"tool": "pay", "arguments": values(amount="900")}
    assert "Denied by missing_prerequisite" in staff.post(PAY, call(amount="200")).words
    assert "Allowed" in staff.post(PAY, call(looked_up, amount="200")).words
    words = staff.post(PAY, call(looked_up, paid, amount="200")).words
    assert "900 of 1,000 spent in the last 24 hours, and this call adds 200." in words


def test_a_mistake_is_named_and_nothing_is_tried(staff):
    assert "not valid JSON" in staff.post(PAY, call(amount="[1")).words
    page = staff.post(PAY, call() | {"try-addresses": "a@"}, expect=400)
    assert "addresses must be mail addresses" in page.words
    assert "would be told" not in page.words


def test_trying_a_call_keeps_what_is_typed_in_the_label_form(browse):
    page = browse("tools/tool/pay/")
    page.get_by_label("Approvals needed").fill("3")
    page.get_by_text("Try a call").click()
    page.get_by_label("The run has read untrusted text").check()
    page.get_by_role("button", name="Try the call").click()
    page.get_by_text("tainted_blocked").wait_for()
    assert page.get_by_label("Approvals needed").input_value() == "3"


def test_a_plan_that_fits_is_named_and_only_the_limit_is_blamed(acme, staff):
    rule = {"when": {"to": {"equals": "a@b.test"}}, "then": "review"}
    acme.label("send_email", when_tainted="plan_or_block", rules=[rule])
    plan = 'plans."in/out" = { tool = "send_email", arguments = { to = { equals = "a@b.test" } } }'
    acme.admin.post("/policy", toml=plan)
    sent = call(to="a@b.test") | {"try-tainted": "on"}
    words = staff.post("tools/tool/send_email/try/", sent).words
    assert "Waits for review by argument_rule" in words
    assert "private data. The call fits the plan in/out." in words
