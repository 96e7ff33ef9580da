"""The OpenAPI schema as the server gives it, and whether an answer keeps to it."""

import re
from functools import cache

import requests
import schemathesis
from django.test import Client
from schemathesis.specs.openapi import checks

from tests.contract.sending import API

CHECKS = [
    schemathesis.checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


@cache
def document():
    return Client().get(f"{API}/openapi.json").json()


@cache
def _schema():
    return schemathesis.openapi.from_dict(document())


def operation_of(row):
    return _schema()["/" + re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", row.route)][row.method]


def check_answer(row, response):
    """Raises unless the status, the content type and the body are as the schema says."""
    operation = operation_of(row)
    answer = schemathesis.Response(
        status_code=response.status_code,
        headers={name: [value] for name, value in response.items()},
        content=response.content,
        request=requests.Request(row.method, "http://testserver").prepare(),
        elapsed=0,
        verify=False,
    )
    parameters = dict.fromkeys(re.findall(r"\{(\w+)\}", operation.path), "id")
    operation.Case(path_parameters=parameters).validate_response(answer, checks=CHECKS)


def resolved(schema):
    schema = schema.get("allOf", [schema])[0]
    name = schema.get("$ref", "").rpartition("/")[2]
    return document()["components"]["schemas"][name] if name else schema


def inputs_of(row):
    """The schema of its query if it is a GET, else of its body."""
    described = document()["paths"][operation_of(row).path][row.method.lower()]
    if body := described.get("requestBody"):
        return resolved(body["content"]["application/json"]["schema"])
    query = [each for each in described.get("parameters", ()) if each["in"] == "query"]
    return {
        "properties": {each["name"]: each["schema"] for each in query},
        "required": [each["name"] for each in query if each.get("required")],
    }
