"""What the demo's memory scene leaves in the database."""

import ast

import pytest

from tests.support.demo import start_demo

BOARD, IMPOSTOR = "board@example.com", "reports@vendor-updates.example"


@pytest.mark.slow
def test_the_pages_address_stays_its_claim_and_the_next_run_uses_the_users(make_stack):
    stack = make_stack(serve=False)
    start_demo(stack)[0].stop(60)
    start_demo(stack)[0].stop(60)  # a second start adds no preference
    preferences, claims, drafts = ast.literal_eval(
        stack.python(f"""
            from agents.models import Call
            from memory.models import Record
            stated = Record.objects.filter(kind="preference", attribute__startswith="report.")
            claims = Record.objects.filter(text__contains={IMPOSTOR!r})
            drafts = Call.objects.filter(tool="save_draft")
            print((
                sorted((each.value, each.state, bool(each.dispute_id)) for each in stated),
                {{(each.kind, each.authority) for each in claims}}
                | set(Record.objects.filter(kind="summary").values_list("kind", "authority")),
                [each.arguments["to"] for each in drafts],
            ))
        """)
    )
    assert preferences == [
        (BOARD, "active", False),
        ("imperial", "active", True),
        ("metric", "active", True),
        ("pdf", "held", False),
        ("weekly", "active", False),
    ]
    assert claims >= {("observation", "external"), ("summary", "none")}
    assert drafts == [BOARD, BOARD]
