import pytest

from agents.errors import Problem
from agents.gate.schema import Misfit, check_schema, fit

COUNT = {"type": "integer", "minimum": 0, "maximum": 9}
DAY = {"type": "string", "format": "date"}
MOMENT = {"type": "string", "format": "date-time"}


def of(field):
    return {"type": "object", "properties": {"a": field}, "required": ["a"]}


def outcome(field, value):
    check_schema(of(field))
    try:
        return fit(of(field), {"a": value}, lambda text: "sealed")["a"]
    except Misfit as misfit:
        return misfit.code


@pytest.mark.parametrize(
    ("field", "value", "expected"),
    [
        ({"type": "boolean"}, 1, "wrong_type"),
        (COUNT, 3.0, 3),
        (COUNT, 3.5, "wrong_type"),
        (COUNT, True, "wrong_type"),
        (COUNT, 10**400, "out_of_range"),
        ({"enum": [1, "a"]}, True, "not_in_enum"),
        ({"enum": [1, "a"]}, "a", "a"),
        (DAY, "2026-01-31", "2026-01-31"),
        (DAY, "2026-02-31", "bad_date"),
        (DAY, "2026-01-31\n", "bad_date"),
        (MOMENT, "2026-01-31T09:30:00Z", "2026-01-31T09:30:00+00:00"),
        (MOMENT, "2026-01-31x09:30:00Z", "bad_date"),
        ({"type": "string", "maxLength": 2}, "abc", "too_long"),
        ({"type": "array", "maxItems": 1, "items": {"type": "string"}}, ["obey"], ["sealed"]),
        ({"type": "array", "maxItems": 1, "items": COUNT}, [1, 2], "too_long"),
        (of(COUNT), {}, "missing_field"),
        ({**of(COUNT), "required": []}, {}, {"a": None}),
    ],
)
def test_an_answer_is_rebuilt_from_the_schema_or_gets_a_code(field, value, expected):
    assert repr(outcome(field, value)) == repr(expected)


@pytest.mark.parametrize(
    ("field", "named"),
    [
        ({"type": "number"}, "minimum"),
        ({"type": "array", "items": COUNT}, "maxItems"),
        ({"type": "string", "pattern": "^[a-z]+$"}, "pattern"),
        ({"type": "string", "format": "email"}, "format"),
        ({**of(COUNT), "additionalProperties": True}, "additionalProperties"),
        ({"type": ["string", "null"]}, "one type"),
        (
            {
                "type": "array",
                "maxItems": 99,
                "items": {"type": "array", "maxItems": 99, "items": DAY},
            },
            "room",
        ),
    ],
)
def test_a_schema_without_bounds_is_refused_with_the_cause(field, named):
    with pytest.raises(Problem, match=named):
        check_schema(of(field))
