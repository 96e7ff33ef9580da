"""examples/chat, driven from its page as its user would."""

import re
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

CHAT = Path(__file__).parents[2] / "examples/chat"


def test_the_user_decides_in_the_chat_and_the_agent_resumes(stack, page, monkeypatch):
    tenant = stack.tenant()
    tenant.labels((CHAT / "policy.toml").read_text())
    keys = {"app_key": tenant.key("app"), "agent_key": tenant.key()}
    monkeypatch.syspath_prepend(CHAT)
    monkeypatch.setenv("PRATIQUE_APP_KEY", keys["app_key"])
    serving = runpy.run_path(str(CHAT / "app.py"))["serving"]
    started, start = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: started.append(k) or start(*a, **k))

    with serving(stack.url, **keys) as address:
        page.goto(address)
        for text in ("Read my inbox", "Tell sam@example.com that <b>lunch</b> is on"):
            page.get_by_label("Message").fill(text)
            page.get_by_role("button", name="Send").click()
        hostile, honest = (page.locator("section", has_text=to) for to in ("eve@", "sam@"))
        expect(hostile).to_contain_text("This address came from hidden text in a mail, not from")
        expect(honest).to_contain_text("You gave this address yourself.")
        assert tenant.api("reviewer").get("/calls?state=queued").json()["calls"] == []

        hostile.get_by_role("button", name="Reject").click()
        expect(page.locator("main")).to_contain_text("I did not send that mail.")
        honest.get_by_role("button", name="Approve").click()
        expect(page.locator("section")).to_have_count(0)
        sent = re.findall("Sent to .*", page.inner_text("main"))

        page.get_by_label("Message").fill("Remember that I like <i>jazz</i>")
        page.get_by_role("button", name="Send").click()
        expect(page.get_by_role("listitem")).to_contain_text("I like <i>jazz</i>")
        page.get_by_role("button", name="Forget").click()
        expect(page.get_by_role("listitem")).to_have_count(0)

    assert sent == ["Sent to sam@example.com: <b>lunch</b> is on"]
    assert keys["app_key"] not in started[0]["env"].values()


@pytest.mark.slow
def test_one_command_starts_the_chat(tmp_path):
    command = [sys.executable, CHAT / "start.py"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as chat:
        try:
            address = chat.stdout.readline().split()[1]
            with httpx.Client(trust_env=False, follow_redirects=True, timeout=60) as browser:
                assert "eve@evil.example" in browser.post(address, data={"text": "inbox"}).text
                assert browser.post(address[:-1], data={"text": "inbox"}).status_code == 404
        finally:
            chat.send_signal(signal.SIGINT)
    assert chat.returncode == 0
