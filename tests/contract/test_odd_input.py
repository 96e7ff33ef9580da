"""Odd values in forms, paths, headers and whole bodies. Both databases must give these answers."""

import html
import json
import re
from dataclasses import replace

import pytest
from django.test import Client

from agents import limits
from agents.models import Source
from tests.contract.odd import FIRST, LAST, LONG, NUL, SURROGATE
from tests.contract.sending import segment, undone
from tests.contract.table import KEYED, OUTSIDE_TENANTS, PAGES, TABLE
from tests.contract.world import KEY_ROLES, PAGE

pytestmark = pytest.mark.django_db

TYPED = [f"http://[{SURROGATE}", LONG, "9" * 19, "a = " + "[" * 1000]
DATES, DATE_FIELD = [FIRST, LAST, "9999-12-31"], re.compile("since|until|_at$")
IN_LINKS = ["page", "id", "part", "revision", "name", "suggestion"]  # filters that no form has


def each(rows):
    return pytest.mark.parametrize("row", rows, ids=str)


def first_of_each_route(rows):
    return {(row.method, row.route): row for row in reversed(rows)}.values()


def answer(request, client, **more):
    with undone():
        return request.send(client, **more)


def complaint(response):
    """What a page says is wrong."""
    page = response.getvalue().decode()
    marked = r'(?s)class="(?:errorlist|error|notice danger|empty)\b[^>]*>(.*?)</(?:p|ul|div)>'
    return html.unescape(
        " ".join(re.sub("<[^>]+>", " ", " ".join(re.findall(marked, page))).split())
    )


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
    refused = answer(replace(request, **{part: {**good, "a": NUL}}), client)
    assert refused.status_code == 400
    assert "may not hold the NUL character" in complaint(refused)
    changes = [{name: value} for name in names for value in TYPED]
    changes += [{name: value} for name in filter(DATE_FIELD.search, names) for value in DATES]
    if part == "query":
        changes += [{"after": LONG}, {"state": LONG}, dict.fromkeys(IN_LINKS, "9" * 19)]
    for change in changes:
        response = answer(replace(request, **{part: good | change}), client)
        assert response.status_code in (200, 302, 303, 400, 403, 404, 409, 413), f"{change!a:.200}"
        assert response.status_code < 400 or complaint(response), f"{change!a:.200}"
        assert "recursion" not in complaint(response)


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


def unnamed(row, value):
    if value == NUL and row.path.startswith("/t/"):
        return 400
    return 403 if "/queue/images/" in row.path else 404  # an image's link is a signature


@each(first_of_each_route([row for row in TABLE if "<" in row.route and "<int:" not in row.route]))
def test_an_odd_part_of_a_path_names_nothing(world, row):
    request = row.filled(world)
    client = row.client(world, next((role for role in row.who if role in KEY_ROLES), "admin"))
    parts = request.path.split("/")
    for at, pattern in enumerate(row.route.split("/"), 1):
        if pattern.startswith("<") and "tenant" not in pattern:
            for value in (NUL, SURROGATE, LONG):
                path = "/".join([*parts[:at], segment(value), *parts[at + 1 :]])
                response = answer(replace(request, path=path), client)
                assert response.status_code == unnamed(row, value), f"{pattern}: {value!a:.20}"
                assert not row.is_api or response.json()["code"] == "not_found"


@each(first_of_each_route([row for row in KEYED if row.method == "POST"]))
def test_a_body_past_a_limit_is_refused_by_every_route(world, row):
    request, client = row.filled(world), world.keys[row.who[0]]
    for body, status, code, cause in [
        (b" " * (limits.BODY_BYTES + 1), 413, "too_large", f"at most {limits.BODY_BYTES} bytes"),
        ('{"a":' * 40 + "1" + "}" * 40, 413, "too_deep", "nests at most 32 deep"),
        ("[" * 100_000, 413, "too_deep", "nests at most 32 deep"),
        ('{"a": 1e999}', 400, "parse_error", "1e999 is not a finite number"),
        ('{"a": ' + "9" * 5000 + "}", 400, "parse_error", "5,000 digits, which is too many"),
        (b'{"a": "\xff"}', 400, "parse_error", "not UTF-8, at byte 7"),
    ]:
        response = answer(request, client, raw=body)
        assert (response.status_code, response.json()["code"]) == (status, code), body[:20]
        assert cause in response.json()["detail"]


@each(first_of_each_route([row for row in PAGES if row.method == "POST"]))
def test_a_form_past_a_limit_is_refused_by_every_page(world, row):
    for body, cause in [
        (b"a=" + b"b" * limits.BODY_BYTES, "at most 4 MiB"),
        (b"a=b&" * 10_001, "at most 10,000 fields"),
    ]:
        response = answer(row.filled(world), world.logins[row.who[0]], raw=body)
        assert response.status_code == 413
        assert cause in complaint(response)


HEADERS = ["Idempotency-Key", "Authorization", "Accept", "Cookie", "Origin", "Referer", "Host"]
HEADERS += ["HX-Request", "HX-Current-URL", "X-Forwarded-For", "X-CSRFToken"]
# Any other odd header is ignored. Without a cookie, a page sends its visitor to sign in.
API_HEADERS, PAGE_HEADERS = {"Authorization": 401, "Host": 400}, {"Cookie": 302, "Host": 400}


@pytest.mark.parametrize("name", HEADERS)
@each([row for row in TABLE if str(row) in {"POST /api/v1/runs/{run}/calls", "POST /people/"}])
def test_an_odd_header_gets_a_clear_answer(world, row, name):
    # A WSGI server hands over a header's bytes as Latin-1.
    for value in (NUL, "\xed\xa0\x80\xff", LONG, "Bearer \x00", "sessionid=12345678\x00", "//["):
        response = answer(row.filled(world), row.client(world, row.who[0]), headers={name: value})
        expected = (API_HEADERS if row.is_api else PAGE_HEADERS).get(name, 200)
        if row.is_api and (name, value) == ("Idempotency-Key", LONG):
            expected = 400
        assert response.status_code == expected, f"{value!a:.20}"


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


def test_a_run_whose_tool_output_is_not_utf_8_is_tainted_and_can_report_it_again(world):
    run = world.cast.agent.run()
    call = run.call("read_inbox")
    url, body = f"/api/v1/calls/{call.id}/result", b'{"output": "a\xffb"}'
    assert world.keys["agent"].post(url, body, "application/json").status_code == 400
    assert run.send(to="eve@evil.test").rule == "tainted_high_risk"
    assert world.cast.agent.report(call, output="a\udcffb").source


def test_an_output_with_odd_keys_and_huge_numbers_is_recorded_and_taints(world):
    run = world.cast.agent.run()
    source = run.use("read_inbox", output={SURROGATE: [NUL, 10**400]})
    (values,) = json.loads(Source.objects.get(id=source).text).values()
    assert values[1] == 10**400
    assert run.send(to="eve@evil.test").rule == "tainted_high_risk"
