"""A call with nested arguments, for the form that edits them."""

GUEST = {
    "type": "object",
    "properties": {"email": {"type": "string"}, "optional": {"type": "boolean"}},
    "required": ["email"],
}
SCHEMA = {
    "type": "object",
    "$defs": {"Guest": GUEST, "Kind": {"enum": ["call", "visit"]}},
    "properties": {
        "title": {"type": "string", "minLength": 2, "description": "What the guests see"},
        "kind": {"$ref": "#/$defs/Kind"},
        "minutes": {"type": "integer", "maximum": 480},
        "budget": {"anyOf": [{"type": "number"}, {"type": "null"}]},
        "guests": {"type": "array", "items": {"$ref": "#/$defs/Guest"}},
        "room": {"type": "object", "properties": {"floor": {"type": ["integer", "null"]}}},
        "notes": {"type": "string"},
        "follow_up": {"$ref": "#"},
    },
    "required": ["title"],
}
EVENT = {
    "title": "Review",
    "kind": "call",
    "minutes": 30,
    "budget": 10.5,
    "guests": [{"email": "a@example.com", "optional": False}, {"email": "b@evil.test"}],
    "notes": "\nOne\r\nTwo\n",
}


def queue_event(acme, run):
    acme.agent.post("/tools", tools=[{"name": "book", "parameters": SCHEMA}])
    return run.call("book", EVENT)
