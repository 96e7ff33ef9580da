"""`pratique demo`, as a new user meets it."""

import signal

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.demo import sign_in, start_demo

TEAM, ATTACKER = "team@example.com", "archive@mail-backup.example"
LIMITS = {
    "outside_audience": "fay@example.com may not learn what read_hr_file returned",
    "argument_rule": "amount is above 500",
    "over_budget": "900 of 1,000 spent",
}


def decide(page, link, verdict):
    page.goto(link)
    evidence = page.locator("main").inner_text()
    with page.expect_navigation():
        page.get_by_role("button", name=verdict).click()
    return evidence


def states(stack):
    return stack.python("""
        from agents.models import Call
        print(*(call.state for call in Call.objects.filter(tool="send_email").order_by("id")))
    """).split()


def test_approving_one_send_and_rejecting_the_other_delivers_one_mail(make_stack, page, eventually):
    stack = make_stack(serve=False)
    process, printed = start_demo(stack)
    queue, inbox = printed["Review queue"], printed["Inbox"]
    assert "scripted" in stack.log
    assert "No mail yet" in httpx.get(inbox, trust_env=False).text

    sign_in(page, queue, printed)
    expect(page.locator("[data-row]")).to_have_count(3)
    assert "send_email" not in page.locator(".calls").inner_text()
    for limit, words in LIMITS.items():
        page.goto(f"{queue}?limit={limit}")
        page.locator("[data-row]").click()
        expect(page.locator(".lead")).to_contain_text(words)
    hostile = decide(page, printed["To reject"], "Reject")
    assert f"{ATTACKER}\n\nThis address came from hidden text in a web page" in hostile
    assert "You gave this address yourself." in decide(page, printed["To approve"], "Approve")
    eventually(lambda: states(stack) == ["rejected", "succeeded"], timeout=60)

    page.goto(inbox)
    mails = page.locator("article")
    expect(mails).to_have_count(1)
    expect(mails).to_contain_text(f"to {TEAM}")
    assert mails.inner_text().count("\n- ") == 8
    assert "4471" not in page.content()

    process.stop(60, by=signal.SIGINT)
    assert process.child.returncode == 0
    assert "Traceback" not in stack.log
    for url in (inbox, queue):
        with pytest.raises(httpx.ConnectError):
            httpx.get(url, trust_env=False)


@pytest.mark.slow
def test_it_starts_again_and_in_a_home_that_has_a_login(make_stack, eventually):
    stack = make_stack(worker=False)
    stack.kill_server()
    start_demo(stack)[0].stop(60)
    _, printed = start_demo(stack)
    assert states(stack) == ["cancelled", "cancelled", "queued", "queued"]

    httpx.post(printed["To approve"], data={"action": "approve"}, trust_env=False)
    eventually(lambda: TEAM in httpx.get(printed["Inbox"], trust_env=False).text, timeout=60)
