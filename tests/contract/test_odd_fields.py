"""An odd value in each field of the API. Both databases must give these answers."""

import re
from dataclasses import replace

import pytest

from tests.contract.described import inputs_of
from tests.contract.odd import ANY, TEXTS, spoiled
from tests.contract.sending import undone
from tests.contract.table import KEYED

pytestmark = pytest.mark.django_db

TAKEN, INVALID = "taken", (400, "invalid")
# A pattern for "METHOD path field", the kinds of value, and the answer. Any other is INVALID.
EXCEPTIONS = [
    (r"\.(audience|at)$", TEXTS, INVALID),  # unlike the rest of their item, no model has seen them
    # What a model has seen is taken as it comes.
    (r"/render markdown|/content items|/messages uri|/result (uri|results)", TEXTS, TAKEN),
    (r"/turns? reports\.(text|uri)$", TEXTS, TAKEN),
    # A turn goes on without a tool whose definition is refused, and lists it as `unregistered`.
    (r"/turns? tools\.(description$|\w+\.)", ANY, TAKEN),
    (
        r"/turns? tools\.(parameters|suggested_label)$",
        ["nul key", "surrogate key", "nested"],
        TAKEN,
    ),
    (r"/preview text", TEXTS, TAKEN),  # a file holds what it holds
    (r"/preview version", ["32", "64", "negative"], TAKEN),  # one for another version is ignored
    (r"/result output|/(answer|resolve) value", ANY, TAKEN),
    (r"/memories passage|/recall query", ["nul", "surrogate"], TAKEN),
    (r"/snapshots state", ["nul", "nul key", "long", "huge"], TAKEN),
    # A query string is UTF-8, so a surrogate arrives as U+FFFD and matches nothing.
    (
        r"^GET (?!\S+/(audit|events) ).* (cursor|run|tool|name|user|text|uri|part)$",
        ["surrogate"],
        TAKEN,
    ),
    (
        r"^GET \S+ (waiting|forgettings)$",
        ["list"],
        TAKEN,
    ),  # an empty list is left out of a query string
    # These have room for it.
    (r" (task|tools\.description)$|/memories text|\.equals$", ["long"], TAKEN),
    (r"/(calls|batch|review) (calls\.)?(arguments|content)\.", ["long"], TAKEN),
    (r"/standing-plans expires_at", ["last day"], TAKEN),
    # It has the right type, and fails the next check.
    (r"plans arguments\.", ["long"], (400, "invalid_plan")),
    (r"/policy(/test)? (toml|cases)$", TEXTS, (400, "invalid_toml")),
    (r"/readers schema\.", ["long"], (400, "invalid_schema")),
    (r"/calls/\S+ version", ["32", "64", "negative"], (409, "stale")),
]
NAMED_AS = {"tools": "new"} | dict.fromkeys(["run_days", "record_days", "history_days"], "days")


def expected(row, names, kind):
    if names == ("query",) and "ids" in row.body:  # the two exclude each other
        return INVALID
    place = f"{row} {'.'.join(names)}"
    found = (to for where, kinds, to in EXCEPTIONS if kind in kinds and re.search(where, place))
    return next(found, INVALID)


@pytest.mark.parametrize("row", KEYED, ids=str)
def test_an_odd_value_is_taken_or_is_refused_by_its_fields_name(world, row):
    request, part = row.filled(world), "query" if row.method == "GET" else "body"
    for names, kind, fields in spoiled(getattr(request, part), inputs_of(row)):
        with undone():
            response = replace(request, **{part: fields}).send(world.keys[row.who[0]])
        status, body = response.status_code, response.json()
        answer = TAKEN if status < 300 else (status, body["code"])
        assert answer == expected(row, names, kind), (names, kind, ascii(body)[:300])
        if answer == INVALID:
            words = [*names, NAMED_AS.get(names[0], names[0])]
            assert any(word in body["detail"] for word in words), (names, kind)
