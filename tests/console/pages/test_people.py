import re

from django.test import Client

from agents.models import Member


def link_on(page):
    return re.search(r"/join/[\w-]+", page.html)[0]


def test_an_invitation_opens_and_a_new_one_replaces_it(staff):
    first = link_on(staff.post("people/", name="Ada", roles=["reviewer"]))
    member = Member.objects.get(name="Ada")
    assert member.roles == ["reviewer"]
    assert Client().get(first).status_code == 200
    second = link_on(staff.post(f"people/{member.id}/invite"))
    assert [Client().get(link).status_code for link in (first, second)] == [404, 200]


def test_an_invitation_needs_a_new_name_and_a_staff_role(staff):
    assert "already has" in staff.post("people/", name="Sam", roles=["admin"], expect=409).words
    staff.post("people/", name="Ada", roles=["agent"], expect=400)
    staff.post("people/", name="Ada", expect=400)
    assert Member.objects.count() == 1


def test_a_change_of_roles_binds_at_once(staff, sign_in):
    person = sign_in("reviewer")
    person.get("audit/", 403)
    staff.post(f"people/{person.member.id}/", roles=["security"])
    person.get("audit/")
    staff.post(f"people/{person.member.id}/")
    person.get("runs/", 404)


def test_an_admin_keeps_their_own_admin_role(staff):
    page = staff.post(f"people/{staff.member.id}/", roles=["reviewer"], expect=409)
    assert "Ask another admin" in page.words


def test_only_the_tenants_admins_manage_people(sign_in, rival):
    person = sign_in("reviewer", "security")
    path = f"people/{person.member.id}/"
    person.post(path, roles=["admin"], expect=403)
    person.post("people/", name="Ada", roles=["admin"], expect=403)
    sign_in("reviewer").get("people/", 403)
    outsider = sign_in(cast=rival)
    outsider.post(path, roles=["admin"], expect=404)
    outsider.post(f"{path}invite", expect=404)
    assert person.member.name not in outsider.get("people/").words
