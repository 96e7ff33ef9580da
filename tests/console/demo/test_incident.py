"""The demo's incident, worked in Chromium from the URL to a release, with a real worker."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.demo import sign_in, start_demo

URL, IMPOSTOR = "https://paper-supplier.example/billing", "XX99 6666 0000 4242"


def press(page, name, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=re.compile(f"^{name}")).first.click()


def follow(page, name):
    press(page, name, "link")


def recallable(stack):
    """What a new run of Ben's gets when it asks for all his memories."""
    return stack.python("""
        from django.utils import timezone
        from memory.eligibility.quarantines import Quarantines
        from memory.models import Record
        from memory.recall.resolver import Found, Resolver
        from memory.rules.applicability import Situation
        his = list(Record.objects.filter(namespace__user__name="ben@example.com"))
        now, cases = Situation(timezone.now()), Quarantines.of(his[0].tenant_id)
        answers = Resolver(cases, [his[0].namespace_id], now).resolve([each.id for each in his])
        print([each.text for each, answer in zip(his, answers) if isinstance(answer, Found)])
    """)


@pytest.mark.slow
def test_from_a_pasted_url_to_a_release_across_a_restart(make_stack, page):
    stack = make_stack(serve=False)
    process, login = start_demo(stack)
    process.stop(60)
    queue = start_demo(stack)[1]["Review queue"]
    assert len((stack.home / "demo-ledger.txt").read_text().split()) == 2  # paid once each
    assert IMPOSTOR in recallable(stack)

    sign_in(page, queue, login)
    follow(page, "Incidents")
    page.get_by_label("Paste its URL").fill(URL)
    press(page, "Trace it")
    expect(page.locator(".diff ins")).to_contain_text([IMPOSTOR])
    follow(page, "Quarantine from this revision on")
    expect(page.locator("#reach dd")).to_have_text(["1", "3", "2", "1", "1", "0", "2"])
    page.get_by_label("Reason").fill("The bank account was altered.")
    press(page, "Quarantine now")
    assert IMPOSTOR not in recallable(stack)

    lead = page.locator("#lead")
    expect(lead).to_contain_text("2 summaries were rebuilt", timeout=60_000)
    expect(page.locator("#progress")).to_have_count(0, timeout=60_000)
    expect(lead).to_contain_text("Contained, but 2 high-risk calls had already gone out.")
    expect(page.locator("#impact b")).to_have_text(["2", "0", "0", "1", "1"])

    follow(page, "Account for them")
    follow(page, "Reconcile")  # the later payment, whose answer never came
    press(page, "Ask the owning system")
    expect(page.get_by_role("status")).to_contain_text("says that it happened")
    page.get_by_label("has been put right").check()
    page.get_by_label("Evidence").fill("The bank reversed it.")
    press(page, "Record the finding")
    follow(page, "Reconcile")
    page.get_by_label("has been put right").check()
    page.get_by_label("Evidence").fill("The bank recalled it.")
    press(page, "Record the finding")
    expect(page.locator("main")).to_contain_text("Nothing is left to reconcile")

    follow(page, "Memories")
    follow(page, "Only written after seeing it")
    page.locator("tr", has_text="can wait for the end").get_by_role("checkbox").check()
    page.get_by_label("Reason").fill("It says nothing of the account.")
    page.get_by_label("Evidence").fill("I read it.")
    press(page, "Revalidate the ticked")
    assert "can wait for the end" in recallable(stack)

    with page.expect_download() as download:
        page.get_by_role("button", name="Download report").click()
    report = download.value.path().read_text()
    outcomes = [each["outcome"] for each in json.loads(report)["reconciliations"]]
    assert outcomes == ["happened", "compensated", "compensated"]
    assert IMPOSTOR not in report

    follow(page, "Release")
    page.get_by_label("Reason").fill("The supplier did change banks.")
    page.get_by_label("Evidence").fill("Their signed letter.")
    press(page, "Release")
    expect(lead).to_contain_text("Released. No high-risk call is left")
    expect(page.locator("#history")).to_contain_text("Their signed letter.")
    assert IMPOSTOR in recallable(stack)
    assert "Traceback" not in stack.log
