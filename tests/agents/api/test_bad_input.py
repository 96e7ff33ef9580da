import copy
import inspect
import json

import pytest
from rest_framework import serializers

from agents.api import parsing, urls
from agents.models import Source
from memory.api import urls as memory_urls

ODD = "a\x00b\ud800c\u202e\U0001f600"


def send(api, path, body, content_type="application/json"):
    return api.http.post(f"/api/v1{path}", body, content_type)


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"null",
        b"[]",
        b'"text"',
        b'{"tool": "\xff"}',
        b'{"tool": "calculate", "tool": "pay"}',
        b'{"tool": "calculate", "arguments": {"n": NaN}}',
        b'{"tool": "calculate", "arguments": {"n": 1e999}}',
        b'{"tool": "calculate", "arguments": {"n": 9007199254740993}}',
        b'{"tool": "calculate", "arguments": {"\\u0000": 1}}',
        b'{"tool": "calculate", "arguments": {"n": "\\ud800"}}',
        b'{"tool": "calculate", "arguments": "{}"}',
    ],
)
def test_a_bad_body_gets_a_problem_document(acme, run, body):
    response = send(acme.agent, f"/runs/{run.id}/calls", body)
    assert (response.status_code, response["Content-Type"]) == (400, "application/problem+json")
    assert {"type", "title", "status", "detail", "code"} <= response.json().keys()


def test_a_wrong_method_type_route_or_id_gets_one_too(acme):
    responses = [
        acme.agent.http.delete("/api/v1/runs"),
        send(acme.agent, "/runs", "user=kim", "application/x-www-form-urlencoded"),
        send(acme.agent, "/runs/", "{}"),
        acme.agent.http.get("/api/v1/runs/%00%ff"),
        acme.agent.http.get("/api/v1/calls?cursor=%00"),
    ]
    assert [response.json()["status"] for response in responses] == [405, 415, 404, 404, 400]


def test_an_error_names_its_field(run):
    refusal = run.post("calls/batch", expect=400, calls=[{"tool": "a"}, {"arguments": {}}])
    assert [error.field for error in refusal.errors] == ["calls.1.tool"]


@pytest.mark.parametrize(
    ("field", "value", "faults"),
    [
        (parsing.List(child=parsing.Id(), max_length=50), [0] * 51, 1),
        (parsing.List(child=parsing.Id(), max_length=50), [0] * 50, 20),
        (parsing.Dict(child=parsing.Id()), dict.fromkeys(map(str, range(50)), 0), 20),
    ],
)
def test_no_more_items_are_checked_than_a_refusal_needs(field, value, faults):
    with pytest.raises(serializers.ValidationError) as refusal:
        field.run_validation(value)
    assert len(refusal.value.detail) == faults


def test_every_collection_in_a_request_is_checked_that_way():
    views = [route.callback.cls for route in (*urls.urlpatterns, *memory_urls.urlpatterns)]
    posts = [view.post for view in views if hasattr(view, "post")]
    fields = [inspect.getclosurevars(post).nonlocals["shape"] for post in posts]
    for field in fields:
        if hasattr(field, "child"):
            assert isinstance(field, parsing.List | parsing.Dict), field
            fields.append(field.child)
        fields += getattr(field, "fields", {}).values()


@pytest.mark.parametrize("uri", [ODD, "http://[", "http://a:port/", f"http://{'a' * 5000}/"])
def test_text_that_a_model_saw_is_kept_whatever_bytes_it_holds(run, uri):
    for source in (run.say(ODD, uri=uri), run.use("search", output=ODD, uri=uri)):
        assert Source.objects.get(id=source).text == "a\ufffdb\ufffdc\u202e\U0001f600"


def test_arguments_come_back_exactly_as_they_were_sent(acme, tainted):
    arguments = {"z": 1.0, "a": [1e21, -0.5, None, True], "e\u0301": "\r\n\u202e", "": {}}
    call = acme.reviewer.approve(tainted.call("send_email", arguments))
    assert json.dumps(acme.agent.claim(call).arguments) == json.dumps(arguments)


def spoiled(value):
    """`value` with each of its parts in turn replaced by something of the wrong kind."""
    yield from (None, ODD, "", 10**30, True, [[ODD]], {ODD: ODD})
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            for part in spoiled(value[key]):
                changed = copy.copy(value)
                changed[key] = part
                yield changed


PIECE = {"text": "a", "uri": "a", "truncated": False}
BODIES = {
    "/runs": {"user": "user-1", "task": "a", "parent": None, "continues": None, "rebuilds": None},
    "/tools": {"tools": [{"name": "a", "parameters": {"$ref": "#"}, "suggested_label": {}}]},
    "/runs/{run}/messages": {"author": "user", "text": "a", "uri": "a", "pasted": ["a"]},
    "/runs/{run}/content": {"kind": "paste", "items": [PIECE], "private": True},
    "/runs/{run}/calls": {
        "tool": "web_fetch",
        "arguments": {"url": "a"},
        "content": {"a": "a"},
        "support": ["a"],
    },
    "/calls/{searching}/result": {"output": "a", "results": [PIECE], "receipt": {"a": "a"}},
    "/calls/{queued}/claim": {"content_digests": {"a": "a"}},
    "/calls/{queued}/review": {
        "verdict": "approve",
        "version": 1,
        "arguments": {"to": "a"},
        "reason": "a",
    },
    "/calls/{queued}/settle": {"outcome": "failed", "evidence": "a"},
}


@pytest.mark.parametrize("route", BODIES)
def test_no_value_in_any_field_causes_a_server_error(acme, tainted, route):
    api = acme.reviewer if route.endswith(("review", "settle")) else acme.agent
    path = None
    for body in spoiled(BODIES[route]):
        path = path or route.format(
            run=tainted.id, queued=tainted.send().id, searching=tainted.call("search").id
        )
        response = send(api, path, json.dumps(body))
        assert response.status_code < 500, body
        if response.status_code < 300:  # the call is used up
            path = None
