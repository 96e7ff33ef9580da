"""Values that databases and parsers disagree on, and how to put one in each part of a request."""

from tests.contract.described import resolved

NUL, SURROGATE = "a\x00b", "a\ud800b"
LONG = "".join(f"{number * 7919 % 10007}" for number in range(1300))  # past any column or index row
FIRST, LAST = "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"

TEXTS = {"nul": NUL, "surrogate": SURROGATE, "long": LONG}
ANY = TEXTS | {"huge": 10**400, "nul key": {NUL: 1}, "surrogate key": {SURROGATE: 1}}
ANY |= {"nested": {"a": [NUL, SURROGATE, 2**63]}}
BY_TYPE = {
    "string": TEXTS,
    "date-time": {
        "nul": NUL,
        "first": FIRST,
        "last": LAST,
        "last day": "9999-12-31",
        "huge": 10**30,
    },
    "integer": {
        "32": 2**31,
        "64": 2**63,
        "negative": -(10**400),
        "float": 1e308,
        "digit": "\u00b2",
    },
    "boolean": {"list": []},
}


def spoiled(value, schema):
    """`value` with one part made odd, for each part that it has or that its schema allows.

    Each comes after the names that lead to that part, and the kind of its odd value.
    """
    schema = resolved(schema)
    if "properties" in schema or isinstance(value, dict):
        fields, value = schema.get("properties", {}), value or {}
        for name in fields or value:
            for names, kind, part in spoiled(value.get(name), fields.get(name, {})):
                yield (name, *names), kind, {**value, name: part}
    if "items" in schema:
        for names, kind, part in spoiled((value or [None])[0], schema["items"]):
            yield names, kind, [part]
    elif "enum" in schema:
        yield (), "nul", NUL
    elif "properties" not in schema:
        for kind, odd in BY_TYPE.get(schema.get("format", schema.get("type")), ANY).items():
            yield (), kind, odd
