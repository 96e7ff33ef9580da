import html
import re
from datetime import timedelta

from django.utils import timezone

from agents import limits


def actions(person, **query):
    return [event.action for event in person.get("audit/", **query).context["paged"].rows]


def test_filters_are_in_the_url(staff, tainted):
    today = timezone.now().date()
    assert actions(staff, subject=tainted.id) == ["run.tainted", "run.started"]
    assert actions(staff, action="Call", actor="agent") == ["call.succeeded", "call.decided"]
    assert actions(staff, action="tenant", since=today - timedelta(1), until=today)
    assert not actions(staff, since=today + timedelta(2))
    assert not actions(staff, until=today - timedelta(2))
    assert "Enter a valid date" in staff.get("audit/", since="soon").words


def test_every_link_to_a_subject_opens(staff, tainted):
    links = set(re.findall(r'class="mono" href="([^"]+)"', staff.get("audit/").html))
    kinds = {link.split("/")[3] for link in links}
    assert kinds == {"runs", "queue", "tools", "keys", "people"}
    for link in links:
        staff.get(link)


def test_the_next_page_keeps_the_filters(staff, monkeypatch):
    monkeypatch.setattr(limits, "PAGE_SIZE", 5)
    link = re.search(r'rel="next" href="([^"]+)"', staff.get("audit/", action="tool").html)[1]
    rows = staff.get(f"audit/{html.unescape(link)}").context["paged"].rows
    assert [event.action for event in rows] == ["tool.labelled"] * 4


def test_the_log_is_for_the_tenants_admins_and_security(sign_in, rival, run):
    sign_in("reviewer").get("audit/", 403)
    assert actions(sign_in("security"), subject=run.id) == ["run.started"]
    assert actions(sign_in(cast=rival), subject=run.id) == []
