"""Values that databases and parsers disagree on, in each place of each request of the table."""

import json
import re
from dataclasses import replace

import pytest
from django.test import Client

from agents import limits
from agents.models import Source
from tests.robustness.described import inputs_of, resolved
from tests.robustness.sending import segment, undone
from tests.robustness.table import KEYED, OUTSIDE_TENANTS, PAGES, TABLE
from tests.robustness.world import PAGE, ROLES

pytestmark = pytest.mark.django_db

NUL, SURROGATE = "a\x00b", "a\ud800b"
LONG = "".join(f"{number * 7919 % 10007}" for number in range(1300))  # past any column or index row
FIRST, LAST = "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"
BY_TYPE = {
    "string": [NUL, SURROGATE, LONG],
    "date-time": [NUL, FIRST, LAST, "9999-12-31", 10**30],
    "integer": [2**31, 2**63, -(10**400), 1e308, "\u00b2"],
    "boolean": [[]],
}
ANY = [NUL, SURROGATE, LONG, 10**400, {NUL: 1}, {SURROGATE: 1}, {"a": [NUL, SURROGATE, 2**63]}]
TYPED = [f"http://[{SURROGATE}", LONG, "9" * 19, "a = " + "[" * 1000]
DATES, DATE_FIELD = [FIRST, LAST, "9999-12-31"], re.compile("since|until|_at$")
IN_LINKS = ["page", "id", "part", "revision", "name", "suggestion"]  # filters that no form has


def each(rows):
    return pytest.mark.parametrize("row", rows, ids=str)


def first_of_each_route(rows):
    return {(row.method, row.route): row for row in reversed(rows)}.values()


def spoiled(value, schema):
    """`value` with one part made odd, for each part that it has or that its schema allows."""
    schema = resolved(schema)
    if "properties" in schema or isinstance(value, dict):
        fields, value = schema.get("properties", {}), value or {}
        for name in fields or value:
            for part in spoiled(value.get(name), fields.get(name, {})):
                yield {**value, name: part}
    if "items" in schema:
        yield from ([part] for part in spoiled((value or [None])[0], schema["items"]))
    elif "enum" in schema:
        yield NUL
    elif "properties" not in schema:
        yield from BY_TYPE.get(schema.get("format", schema.get("type")), ANY)


def answer(request, client, **more):
    with undone():
        return request.send(client, **more)


def is_clear(response):
    """An answer, or a problem that is the caller's and says what it is."""
    if response.status_code < 400:
        return True
    return response.status_code < 500 and bool(response.json()["detail"])


@each(KEYED)
def test_an_odd_value_in_any_field_gets_a_clear_answer(world, row):
    request, part = row.filled(world), "query" if row.method == "GET" else "body"
    for fields in spoiled(getattr(request, part), inputs_of(row)):
        response = answer(replace(request, **{part: fields}), world.keys[row.who[0]])
        assert is_clear(response), f"{fields!a:.500}"


def form_fields(world, row):
    """The names of the text fields and filters on the row's page."""
    page = answer(replace(row, method="GET").filled(world), world.logins[row.who[0]])
    forms = re.findall(r"(?s)<form\b(.*?)</form>", page.getvalue().decode())
    own = (form for form in forms if ('method="post"' in form) == (row.method == "POST"))
    tags = re.findall(r"<(?:input|textarea)\b[^>]*>", "".join(own))
    typed = (tag for tag in tags if not re.search('type="(checkbox|radio|file)"|csrf', tag))
    return {name for tag in typed for name in re.findall(r' name="([^"]+)"', tag)}


@each([row for row in PAGES if row.who])
def test_an_odd_value_in_any_form_or_filter_gets_a_clear_answer(world, row):
    request, client = row.filled(world), world.logins[row.who[0]]
    part = "query" if row.method == "GET" else "body"
    good = getattr(request, part)
    names = sorted({*good, *form_fields(world, row)} - {"file", "action"})
    assert answer(replace(request, **{part: {**good, "a": NUL}}), client).status_code == 400
    changes = [{name: value} for name in names for value in TYPED]
    changes += [{name: value} for name in filter(DATE_FIELD.search, names) for value in DATES]
    if part == "query":
        changes += [{"after": LONG}, {"state": LONG}, dict.fromkeys(IN_LINKS, "9" * 19)]
    for change in changes:
        response = answer(replace(request, **{part: good | change}), client)
        assert response.status_code < 500, f"{change!a:.200}"


def test_a_typed_time_is_taken_at_any_offset_but_not_in_any_year(world):
    person = world.people["security"]
    assert PAGE in person.get("incidents/sources/", uri=PAGE, since="2020-01-01T00:00+23:59").words
    assert "from 1900 to 8999" in person.get("incidents/sources/", uri=PAGE, since=FIRST).words


@each(OUTSIDE_TENANTS)
def test_an_odd_value_outside_a_tenant_gets_a_clear_answer(world, row):
    request, part = row.filled(world), "query" if row.method == "GET" else "body"
    for name in (*row.body, "next"):
        for value in (NUL, SURROGATE, LONG, "http://["):
            odd = replace(request, **{part: {**getattr(request, part), name: value}})
            for client in (Client(), world.another_tab("reviewer")):
                status = answer(odd, client).status_code
                assert status < 500 or status == row.status, f"{name}: {value!a:.20}"


@each(first_of_each_route([row for row in TABLE if "<" in row.route and "<int:" not in row.route]))
def test_an_odd_part_of_a_path_names_nothing(world, row):
    request = row.filled(world)
    client = row.client(world, next((role for role in row.who if role in ROLES), "admin"))
    parts = request.path.split("/")
    for at, pattern in enumerate(row.route.split("/"), 1):
        if pattern.startswith("<") and "tenant" not in pattern:
            for value in (NUL, SURROGATE, LONG):
                path = "/".join([*parts[:at], segment(value), *parts[at + 1 :]])
                response = answer(replace(request, path=path), client)
                assert response.status_code in (400, 403, 404), f"{pattern}: {value!a:.20}"


@each(first_of_each_route([row for row in KEYED if row.method == "POST"]))
def test_a_body_past_a_limit_is_refused_by_every_route(world, row):
    request, client = row.filled(world), world.keys[row.who[0]]
    for body, status, code in [
        (b" " * (limits.BODY_BYTES + 1), 413, "too_large"),
        ('{"a":' * 40 + "1" + "}" * 40, 413, "too_deep"),
        ("[" * 100_000, 413, "too_deep"),
        ('{"a": 1e999}', 400, "parse_error"),
        ('{"a": ' + "9" * 5000 + "}", 400, "parse_error"),
        (b'{"a": "\xff"}', 400, "parse_error"),
    ]:
        response = answer(request, client, raw=body)
        assert (response.status_code, response.json()["code"]) == (status, code), body[:20]


@each(first_of_each_route([row for row in PAGES if row.method == "POST"]))
def test_a_form_past_a_limit_is_refused_by_every_page(world, row):
    for body in (b"a=" + b"b" * limits.BODY_BYTES, b"a=b&" * 10_001):
        assert answer(row.filled(world), world.logins[row.who[0]], raw=body).status_code == 400


HEADERS = ["Idempotency-Key", "Authorization", "Accept", "Cookie", "Origin", "Referer", "Host"]
HEADERS += ["HX-Request", "HX-Current-URL", "X-Forwarded-For", "X-CSRFToken"]


@pytest.mark.parametrize("name", HEADERS)
@each([row for row in TABLE if str(row) in {"POST /api/v1/runs/{run}/calls", "POST /people/"}])
def test_an_odd_header_gets_a_clear_answer(world, row, name):
    # A WSGI server hands over a header's bytes as Latin-1.
    for value in (NUL, "\xed\xa0\x80\xff", LONG, "Bearer \x00", "sessionid=12345678\x00", "//["):
        assert (
            answer(
                row.filled(world), row.client(world, row.who[0]), headers={name: value}
            ).status_code
            < 500
        ), f"{value!a:.20}"


def test_a_session_cookie_that_spells_nul_is_no_login(world):
    response = Client().get("/t/acme/queue/", headers={"Cookie": r'sessionid="12345678\000"'})
    assert response["Location"].startswith("/accounts/login/")


@pytest.mark.parametrize("field", ["output", "error"])
@pytest.mark.parametrize("text", [NUL, SURROGATE])
def test_a_tool_output_with_odd_bytes_is_recorded_and_taints(world, field, text):
    run = world.cast.agent.run()
    source = Source.objects.get(id=run.use("read_inbox", **{field: text}))
    assert (source.text, source.trusted) == ("a\ufffdb", False)
    assert run.send(to="eve@evil.test").rule == "tainted_high_risk"


def test_so_is_a_structured_output_with_odd_keys_and_huge_numbers(world):
    run = world.cast.agent.run()
    source = run.use("read_inbox", output={SURROGATE: [NUL, 10**400]})
    (values,) = json.loads(Source.objects.get(id=source).text).values()
    assert values[1] == 10**400
    assert run.send(to="eve@evil.test").rule == "tainted_high_risk"
