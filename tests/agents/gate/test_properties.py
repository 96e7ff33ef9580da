"""What holds of the decision for every label."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.gate.audience import UNSTATED
from agents.gate.context import PRIVATE, TAINTED, Context
from agents.gate.decision import Situation, decide, offer
from agents.gate.label import Label, LabelError
from agents.gate.plan import Plan

ACCESS = {"deny": 0, "review": 1, "allow": 2}
KNOWN = "https://known.test/"

labels = st.builds(
    Label,
    source=st.booleans(),
    sink_risk=st.sampled_from(["low", "high"]),
    low_risk_when=st.sampled_from([{}, {"path": {"inside": "/scratch"}}]),
    when_tainted=st.sampled_from(["review", "block", "plan_or_block"]),
    always_review=st.booleans(),
    open_arguments=st.sampled_from([(), ("path",)]),
    url_arguments=st.sampled_from([(), ("url",)]),
    fetch_allowlist=st.sampled_from([(), ("docs.test",)]),
)
PLAN = Plan("plan", {"url": {"equals": "https://evil.test/"}, "path": {"any": True}})
CONTEXTS = [
    Situation(Context(tainted, private), frozenset([KNOWN]), stores=Context(store), plans=plans)
    for plans in ((), (PLAN,))
    for tainted in (False, True)
    for private in (False, True)
    for store in (False, True)
]
CALLS = [
    {"url": url, "path": path}
    for url in (None, KNOWN, "https://docs.test/", "https://evil.test/")
    for path in ("/scratch/a", "/etc/a")
]
CASES = [(context, arguments) for context in CONTEXTS for arguments in CALLS]


def access(context, label, arguments):
    return ACCESS[decide(context, label, arguments).decision]


@pytest.mark.parametrize(
    ("mark", "more"),
    [("context", TAINTED), ("context", PRIVATE), ("stores", TAINTED), ("reader", None)],
)
@given(labels)
def test_a_larger_context_never_widens_access(mark, more, label):
    for context, arguments in CASES:
        larger = replace(context, **{mark: getattr(context, mark).join(more) if more else True})
        assert access(larger, label, arguments) <= access(context, label, arguments)


@given(labels)
def test_a_changed_definition_never_widens_access(label):
    for context, arguments in CASES:
        assert access(context, label.distrusted(), arguments) <= access(context, label, arguments)


@given(labels)
def test_the_list_never_hides_a_tool_that_could_be_used(label):
    for context, arguments in CASES:
        most = {None: 0, "review": 1, "direct": 2}[offer(context, label)]
        assert access(context, label, arguments) <= most


def released_decision(now, label, arguments):
    """The table of decisions as it was before there were limits."""
    risky = label.sink_risk == "high" and not (
        label.low_risk_when and arguments["path"].startswith("/scratch/")
    )
    known = [KNOWN, *(f"https://{host}/" for host in label.fetch_allowlist)]
    exposed = now.context.tainted and now.context.private and label.url_arguments
    leaks = exposed and arguments["url"] is not None and arguments["url"] not in known
    steered, blocks = risky and (now.context.tainted or now.stores.tainted), label.when_tainted
    fits = now.plans and label.open_arguments and arguments["url"] == "https://evil.test/"
    if blocks == "block" and (steered or (leaks and not label.always_review)):
        return "deny"
    if label.always_review or ((steered or leaks) and (now.stores.tainted or not fits)):
        return "review"
    return "allow"


@given(labels.filter(lambda label: label.when_tainted != "plan_or_block"))
def test_a_policy_with_no_limit_decides_as_before(label):
    for context, arguments in CASES:
        # Such a policy's runs hold private text with no stated audience, which limits nothing.
        held = replace(context, context=context.context.join(Context(audience=UNSTATED)))
        assert decide(held, label, arguments).decision == released_decision(held, label, arguments)


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"sorce": True}, "sorce"),
        ({"source": "false"}, "source"),
        ({"approvals": 0}, "approvals"),
        ({"approvals": True}, "approvals"),
        ({"reads": "drafts"}, "reads"),
        ({"fetch_allowlist": ["*.com"]}, "fetch_allowlist"),
        ({"fetch_allowlist": ["https://docs.test"]}, "fetch_allowlist"),
        ({"low_risk_when": {"path": {"inside": "/"}}}, "low_risk_when.path.inside"),
        ({"low_risk_when": {"path": {}}}, "low_risk_when.path"),
        ({"executor": "smtp"}, "connector"),
    ],
)
def test_a_label_that_could_be_misread_is_refused_by_field(fields, named):
    with pytest.raises(LabelError) as refusal:
        Label.parse(fields)
    assert refusal.value.field == named
