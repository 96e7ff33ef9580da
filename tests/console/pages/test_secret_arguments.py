"""A canary in secret arguments, looked for on every page that a link leads to, and in the logs."""

import json
from urllib.parse import urlsplit

from django.urls import resolve

from agents.masking.arguments import MASK
from tests.memory.quarantine.cast import quarantine
from tests.support.cast import MAIL
from tests.support.dispatch import Team
from tests.support.pages import crawl

CANARY = "canary-51c7e0d2"
SECRETS = {"token": f"{CANARY}-a", "login": {"name": "ana", "password": f"{CANARY}-b"}}
NAMES = ["token", "login.password"]


def test_no_page_shows_a_secret_argument(acme, staff):
    acme.label("send_email", secret_arguments=NAMES, open_arguments=list(MAIL))
    run = acme.agent.run()
    done, failed = run.send(**SECRETS), run.send(**SECRETS, subject="Again")
    acme.agent.report(done, output="Sent")
    acme.agent.report(failed, error="Refused")
    assert run.post("memories", kind="outcome", call=done.id).record
    pinned = {name: {"equals": value} for name, value in SECRETS.items()}
    assert run.post("plans", tool="send_email", arguments=pinned).plan
    source = run.read()
    edited, rejected, waiting = (run.send(**SECRETS, cc=f"{n}@example.com") for n in range(3))
    acme.reviewer.approve(edited, arguments={**MAIL, **SECRETS, "token": f"{CANARY}-c"})
    acme.agent.claim(edited)
    acme.reviewer.reject(rejected, reason="No.")
    pages = crawl(staff)
    assert MASK in pages[staff.url(f"queue/{waiting.id}/")]
    quarantine(acme.security, source=source).traced()
    pages = [*pages.items(), *crawl(staff).items()]
    assert [url for url, text in pages if CANARY in text] == []
    assert len({resolve(urlsplit(url).path).route for url, _ in pages}) > 30


def test_web_and_worker_log_json_and_no_argument(make_stack, smtp_server, listener, eventually):
    stack = make_stack(env={"PRATIQUE_LOG_LEVEL": "info"})
    team = Team(stack, smtp_server, listener)
    listener.reply(500, f"Cannot use {CANARY}")
    call = team.approved("hook", **SECRETS)
    eventually(lambda: f"{call} is unknown" in stack.log)
    stack.python("""
        from django.db import connection
        connection.cursor().execute("ALTER TABLE agents_call RENAME TO gone")
    """)
    run = team.agent.post("/runs", json={"user": CANARY}).json()["id"]
    broken = team.agent.post(f"/runs/{run}/calls", json={"tool": "hook", "arguments": SECRETS})
    assert broken.status_code == 500
    eventually(lambda: "raised unexpected" in stack.log)
    stack.kill_worker()
    lines = stack.log.split("The worker is ready.\n")[1].splitlines()
    failures = {each["logger"] for each in map(json.loads, lines) if "exception" in each}
    assert failures >= {"agents.api.problems", "celery.app.trace"}
    assert CANARY not in stack.log
