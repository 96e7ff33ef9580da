"""Request bodies of no stated length, or that end early, against the real web server."""

import json
import re
from urllib.parse import urlencode

import httpx
import pytest

from agents import limits
from tests.support.cast import LABELS

JSON = {"Content-Type": "application/json"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def post_in_chunks(client, path, body, headers, size=50):
    chunks = (body[start : start + size] for start in range(0, len(body), size))
    answer = client.post(path, content=chunks, headers=headers)
    assert answer.request.headers["Transfer-Encoding"] == "chunked"
    return answer


@pytest.fixture
def tenant(stack):
    return stack.tenant()


@pytest.fixture
def browser(stack):
    with httpx.Client(base_url=stack.url, trust_env=False, timeout=60) as client:
        client.get("/accounts/login/").raise_for_status()
        yield client


def sign_in_form(tenant, browser):
    login, password = tenant.login()
    token = browser.cookies["csrftoken"]
    return urlencode({"csrfmiddlewaretoken": token, "login": login, "password": password}).encode()


def test_a_chunked_result_is_recorded_whole(tenant):
    tenant.labels(LABELS)
    api, output = tenant.api(), "Grüße, 世界. " * 200
    run = api.post("/runs", json={"user": "kim"}).json()["id"]
    call = api.post(f"/runs/{run}/calls", json={"tool": "read_inbox", "arguments": {}}).json()["id"]
    body = json.dumps({"output": output}, ensure_ascii=False).encode()

    post_in_chunks(api, f"/calls/{call}/result", body, JSON).raise_for_status()

    recorded = api.get(f"/calls/{call}").json()
    assert (recorded["state"], recorded["result"]["text"]) == ("succeeded", output)


@pytest.mark.parametrize(("over", "status"), [(0, 201), (1, 413)])
def test_a_chunked_body_has_the_same_limit_as_any_other(tenant, over, status):
    body = b'{"user": "kim"}'.ljust(limits.BODY_BYTES + over)
    answer = post_in_chunks(tenant.api(), "/runs", body, JSON, size=2**16)
    assert answer.status_code == status, answer.text


def test_a_chunked_form_is_read_under_the_same_limit(tenant, browser):
    form = sign_in_form(tenant, browser)
    too_large = (form + b"&more=").ljust(limits.BODY_BYTES + 1, b"x")
    refused = post_in_chunks(browser, "/accounts/login/", too_large, FORM, size=2**16)
    assert refused.status_code == 413
    assert post_in_chunks(browser, "/accounts/login/", form, FORM).status_code == 302
    assert browser.get(f"/t/{tenant.slug}/queue/").status_code == 200


def test_a_chunked_upload_may_be_larger_than_a_form(tenant, browser):
    browser.post("/accounts/login/", content=sign_in_form(tenant, browser), headers=FORM)
    path = f"/t/{tenant.slug}/memory/imports/"
    hidden = re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', browser.get(path).text)
    rows = b'{"text": "First."' + b" " * limits.BODY_BYTES + b'}\n{"text": "Last."}\n'
    upload = browser.build_request(
        "POST", path, data=dict(hidden, user="kim"), files={"file": ("notes.jsonl", rows)}
    )
    headers = {"Content-Type": upload.headers["Content-Type"]}

    answer = post_in_chunks(browser, path, upload.read(), headers, size=2**16)

    assert answer.status_code == 303, answer.text
    total = (
        "from memory.models import Import; print(Import.objects.get(tenant=actor.tenant_id).total)"
    )
    assert tenant.python(total) == "2"


def test_an_upload_far_past_the_limit_is_refused_with_the_cause(browser):
    file = bytes(limits.IMPORT_BYTES + limits.BODY_BYTES)
    answer = browser.post("/accounts/login/", files={"file": ("notes.jsonl", file)})
    assert (answer.status_code, answer.text) == (413, "An uploaded file is at most 32 MiB.")


@pytest.mark.parametrize(("lost_bytes", "status"), [(0, "302 Found"), (4, "403 Forbidden")])
def test_a_form_that_lost_its_end_is_not_acted_on(tenant, browser, lost_bytes, status):
    """In the stack's process, as a server does not answer on a connection that was cut."""
    form = sign_in_form(tenant, browser) + b"&next=/accounts/"
    answered = tenant.python(f"""
        import io
        from wsgiref.util import setup_testing_defaults
        from console.wsgi import application
        setup_testing_defaults(request := {{
            "REQUEST_METHOD": "POST",
            "PATH_INFO": "/accounts/login/",
            "REMOTE_ADDR": "127.0.0.1",
            "HTTP_COOKIE": "csrftoken={browser.cookies["csrftoken"]}",
            "CONTENT_TYPE": {FORM["Content-Type"]!r},
            "CONTENT_LENGTH": "{len(form)}",
            "wsgi.input": io.BytesIO({form[: len(form) - lost_bytes]!r}),
        }})
        application(request, lambda status, headers: print(status))
    """)
    assert answered == status
