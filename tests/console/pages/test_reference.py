import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest
from django.core.management import call_command
from django.test import Client

from agents.api.urls import urlpatterns
from agents.gate.label import Label
from agents.policy.file import parse_policy

DOCS = Path(__file__).parents[3] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_the_schema_is_valid_and_generated_without_warnings(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema")
    assert "propose_call" in (tmp_path / "schema").read_text()


def test_the_schema_needs_no_key_and_covers_every_route(client):
    paths = client.get("/api/v1/openapi.json").json()["paths"]
    routes = {re.sub(r"<(\w+)>", r"{\1}", f"/api/v1/{each.pattern}") for each in urlpatterns}
    assert routes <= set(paths)
    assert paths["/api/v1/runs"]["post"]["security"] == [{"key": []}]


@pytest.mark.parametrize("method", ["get", "post"])
@pytest.mark.parametrize("path", ["/api/v1/nothing", "/api/v1/runs/", "/api/v2/runs"])
def test_an_unknown_route_answers_with_a_problem(method, path):
    response = getattr(Client(enforce_csrf_checks=True), method)(path)
    assert (response.status_code, response["Content-Type"]) == (404, "application/problem+json")
    assert response.json()["code"] == "not_found"


def test_the_reference_works_with_no_other_host(stack, page):
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    policy = page.goto(f"{stack.url}/api/docs").headers["content-security-policy"]
    page.get_by_text("List calls").click()
    page.get_by_role("button", name="Try it out").wait_for()
    assert errors == []

    page.get_by_role("button", name="Authorize").first.click()
    page.locator(".modal-ux input").fill(stack.tenant().key())
    page.get_by_role("button", name="Apply credentials").click()
    page.get_by_role("button", name="Close").last.click()
    page.get_by_role("button", name="Try it out").click()
    with page.expect_response("**/api/v1/calls?*") as answer:
        page.get_by_role("button", name="Execute").click()
    assert answer.value.json() == {"calls": [], "next": None}
    assert set(re.findall(r" (?!\w+-)([^ ;]+)", policy)) == {"'none'", "'self'", "data:"}
    assert all(url.startswith((stack.url, "data:")) for url in requests)


def test_the_walk_through_prints_what_its_comments_say(stack):
    script = "".join(blocks("agents/api.md", "sh"))
    path = f"{Path(sys.executable).parent}:{stack.env['PATH']}"
    if subprocess.run("command -v curl && command -v jq", shell=True).returncode:
        pytest.skip("curl or jq is not installed")
    done = subprocess.run(
        ["bash", "-eu", "-c", script],
        env={**stack.env, "PATH": path, "PRATIQUE_URL": stack.url, "no_proxy": "*"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    expected = re.findall(r"^# (.*)", script, re.MULTILINE)
    assert done.stdout.splitlines()[-len(expected) :] == expected


def test_the_labelling_page_has_every_field_and_its_examples_import():
    text = (DOCS / "admins/labelling.md").read_text()
    assert [field.name for field in fields(Label) if f"`{field.name}`" not in text] == []
    assert parse_policy("".join(blocks("admins/labelling.md", "toml")).encode()).tools
