import html
import re

from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agents.models import StandingPlan
from tests.agents.insights.history import replies, ticket
from tests.support.cast import MAIL
from tests.support.tools import answers, opened, tool


def hidden(page, name):
    return html.unescape(re.search(f'name="{name}" value="([^"]*)"', page.html)[1])


def test_the_page_gives_its_numbers_as_text_and_keeps_filters_in_the_url(acme, staff, tainted):
    assert "The gate stopped no call" in staff.get("insights/").words
    for verdict in ("approve", "approve", "approve", "reject"):
        acme.reviewer.review(tainted.send(), verdict=verdict)
    words = staff.get("insights/", days=1, tool="send_email", agent="agent").words
    assert "Approved as written 75% 3 of 4 decided" in words
    assert "A call to read_inbox 4" in words
    assert "No call was made" in staff.get("insights/", tool="pay").words
    assert "days is one of" in staff.get("insights/", 400, days=5).words


def test_the_page_makes_no_more_queries_as_history_grows(acme, staff):
    def queries():
        replies(acme)
        with CaptureQueriesContext(connection) as made:
            assert "Suggested plan" in staff.get("insights/").words
        return len(made)

    acme.label("send_email", open_arguments=["body"])
    assert queries() == queries()


def test_a_label_waits_until_its_own_replay_has_been_seen(acme, staff, tainted, queued):
    acme.reviewer.reject(queued)
    path, sent = "tools/tool/send_email/", {**opened(staff, "send_email"), "sink_risk": "low"}
    page = staff.post(path, sent)
    assert "1 call that a reviewer rejected would have gone through" in page.words
    assert f"queue/{queued.id}/" in page.html
    staff.post(path, sent, replayed=hidden(page, "replayed"), approvals=2)
    acme.reviewer.reject(tainted.send())
    page = staff.post(path, sent, replayed=hidden(page, "replayed"))
    assert tool(acme, "send_email").label_version == 1
    staff.post(path, sent, replayed=hidden(page, "replayed"))
    assert tainted.send().decision == "allow"


def test_a_replay_can_be_asked_for_without_saving(acme, staff):
    page = staff.post("tools/tool/pay/", opened(staff, "pay"), sink_risk="low", replay="")
    assert "No recent decision would have changed" in page.words
    assert tool(acme, "pay").label_version == 1


def test_a_file_is_imported_from_the_page_of_its_replay(acme, staff, tainted, queued):
    file = SimpleUploadedFile("l.toml", b"[tools.read_inbox]\nsource = false")
    page = staff.post("tools/file/", file=file)
    assert "1 fewer review" in page.words
    assert tool(acme, "read_inbox").label.source
    as_browsers_send = hidden(page, "labels").replace("\n", "\r\n")
    staff.post("tools/file/", labels=as_browsers_send, replayed=hidden(page, "replayed"))
    assert not tool(acme, "read_inbox").label.source


def test_a_first_label_is_replayed_too(acme, staff, tainted):
    tainted.call("wipe")
    sent = {**answers(acme, "wipe", sink_risk="low", source="no", private="no"), "tool": "wipe"}
    page = staff.post("tools/unlabelled/", sent)
    assert tool(acme, "wipe").label_version == 0
    staff.post("tools/unlabelled/", sent, replayed=hidden(page, "replayed"))
    assert tool(acme, "wipe").label_version == 1


def test_a_plan_waits_until_its_replay_has_been_seen(acme, staff, tainted):
    acme.reviewer.reject(tainted.call("send_email"))
    page = staff.post("tools/plans/new/", name="bare", tool="send_email", uses=1)
    assert "a reviewer rejected" in page.words
    assert not StandingPlan.objects.exists()


def test_an_admin_alone_accepts_a_suggestion_after_its_replay(acme, staff, sign_in, browse):
    acme.label("send_email", open_arguments=["body"])
    replies(acme)
    link = re.search(r'href="([^"]*suggestion=[^"]*)"', staff.get("insights/").html)[1]
    sign_in("reviewer", "security").get(link, 403)
    page = browse("insights/")
    page.get_by_role("link", name="See its replay").click()
    page.get_by_role("heading", name="10 fewer reviews").wait_for()
    assert not StandingPlan.objects.exists()
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_text("The plan is in force.").wait_for()
    run = ticket(acme, MAIL["to"])
    assert [run.send(to=to).decision for to in ("eve@evil.test", MAIL["to"])] == ["review", "allow"]
    staff.get(link, 404)
