import html
import re
from datetime import timedelta

from django.utils import timezone

from agents import limits
from agents.calls.groups import save_group
from agents.identity import keys
from agents.identity.tenants import set_disabled
from agents.models import AuditEvent, EndUser, Member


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


def rows_of(person, **query):
    return person.get("audit/", **query).words.partition("Subject Details")[2]


def test_rows_name_the_people_they_are_about(acme, staff, sign_in):
    kim = sign_in("reviewer", name="Kim <b>")
    keys.create_own_key(actor=kim.actor, role="reviewer")
    save_group(actor=staff.actor, name="Finance", members=[kim.member.id], tools=[])
    staff.post(f"people/{kim.member.id}/")
    for action in ("member.roles_changed", "key.revoked", "group.created"):
        assert re.search("Sam .*Kim <b>", rows_of(staff, action=action)), action
    assert "Kim <b>" not in staff.get("audit/").html


def test_a_row_that_holds_only_an_id_shows_the_name_too(acme, staff):
    AuditEvent.objects.create(tenant=acme.tenant, action="old", subject=staff.member.id)
    assert "Sam" in rows_of(staff, action="old")


def test_a_users_name_shows_until_they_are_erased(acme, staff):
    acme.agent.run(user="Alice Archer")
    set_disabled(actor=staff.actor, subject=EndUser.objects.get(), disabled=True)
    for action in ("run.started", "user.disabled"):
        assert "Alice Archer" in rows_of(staff, action=action)
    acme.security.post("/erasures", user="Alice Archer", reason="Asked.")
    assert "Alice" not in staff.get("audit/").html
    assert actions(staff, subject="Alice Archer") == []


def test_filters_take_a_name_in_any_case(acme, staff, rival):
    rival.key("reviewer", "Kim")
    acme.key("reviewer", "Kim")
    staff.post(f"people/{Member.objects.get(tenant=acme.tenant, name='Kim').id}/")
    assert actions(staff, actor="sAM") == ["key.revoked", "member.roles_changed"]
    assert actions(staff, subject="kIM") == [
        *("key.revoked", "member.roles_changed", "key.created", "member.added")
    ]
