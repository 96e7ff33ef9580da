"""Schemathesis over every operation: no server error, and each answer as the schema says.

For a longer run with new examples: EXAMPLES=300 .ci/full schemathesis
"""

import os
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from tests.contract.described import check_answer, document, inputs_of, operation_of
from tests.contract.sending import undone
from tests.contract.table import KEYED

pytestmark = [pytest.mark.django_db, pytest.mark.schemathesis]
ONE_EACH = {(row.method, row.route): row for row in KEYED}


def test_the_table_reaches_every_operation():
    described = {(m, path) for path, methods in document()["paths"].items() for m in methods}
    assert {(row.method.lower(), operation_of(row).path) for row in KEYED} == described


@pytest.mark.parametrize("row", KEYED, ids=str)
def test_a_good_request_is_answered_as_described_and_so_is_its_replay(world, row):
    request, key = row.filled(world), {"Idempotency-Key": "once"}
    for role in row.who:
        with undone():
            first, again = (request.send(world.keys[role], key) for _ in range(2))
        check_answer(row, first)
        check_answer(row, again)
        assert again.status_code == first.status_code, again.content


@pytest.mark.parametrize("row", KEYED, ids=str)
def test_the_schema_says_truly_what_is_required_and_what_may_be_null(world, row):
    schema, request = inputs_of(row), row.filled(world)
    part = "query" if row.method == "GET" else "body"

    def complaints(fields):
        with undone():
            answer = replace(request, **{part: fields}).send(world.keys[row.who[0]]).json()
        return {(each["field"], each["detail"]) for each in answer.get("errors", ())}

    good = getattr(request, part)
    for name, field in schema["properties"].items():
        without = complaints({key: value for key, value in good.items() if key != name})
        required = (name, "This field is required.") in without
        assert required == (name in schema.get("required", ())), name
        if part == "body":
            refused = (name, "This field may not be null.") in complaints({**good, name: None})
            assert refused != field.get("nullable", False), name


@pytest.mark.parametrize("route", ONE_EACH.values(), ids=str)
def test_generated_requests(world, route):
    rows = [row for row in KEYED if (row.method, row.route) == (route.method, route.route)]
    operation, part = operation_of(route), "query" if route.method == "GET" else "body"
    # The path keeps its real ids, which get the request past the 404.
    has_fields = bool(inputs_of(route)["properties"])
    modes = GenerationMode if has_fields else [GenerationMode.POSITIVE]
    cases = st.one_of([operation.as_strategy(generation_mode=mode) for mode in modes])

    @settings(
        max_examples=int(os.environ.get("EXAMPLES", 10)) if has_fields else 2,
        derandomize="EXAMPLES" not in os.environ,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.sampled_from(rows), cases, st.data())
    def check(row, case, data):
        request, made = row.filled(world), getattr(case, part)
        if isinstance(made, dict):  # Wholly random fields would seldom get past the first check.
            good = getattr(request, part)
            kept = data.draw(st.sampled_from([{}, good]))
            made = data.draw(st.sampled_from([made | kept, good | made]))
        elif part == "query" or not isinstance(made, list | str | int | float | None):
            made = {}
        role = data.draw(st.sampled_from(row.who))
        with undone():
            response = replace(request, **{part: made}).send(world.keys[role], case.headers)
        check_answer(row, response)

    check()
