import re

from agents.models import Key
from tests.support.cast import Api


def key_on(page):
    return Api(re.search(r"pq_[0-9a-f]{64}", page.html)[0])


def create(person, holder, expect=200, **fields):
    return person.post("keys/", {"for": holder, "days": 90, "writers": "user", **fields}, expect)


def test_an_agents_key_works_and_is_shown_once(staff):
    page = create(staff, "agent", name="researcher")
    api, key = key_on(page), Key.objects.get()
    assert api.run().get().state == "active"
    assert (key.expires_at - key.created_at).days in (89, 90)
    assert "no-store" in page["Cache-Control"]
    later = [staff.get("keys/").html, staff.get(f"keys/{key.id}/").html, staff.get("audit/").html]
    assert api.secret not in str([later, dict(staff.http.session)])


def test_rotation_keeps_the_agents_runs_and_the_old_key_for_its_grace(acme, staff, run):
    second = key_on(staff.post(f"keys/{Key.objects.get().id}/", hours=1))
    assert second.get(f"/runs/{run.id}").state == run.get().state == "active"
    key_on(staff.post(f"keys/{Key.objects.latest('id').id}/", hours=0))
    second.get(f"/runs/{run.id}", 401)


def test_a_revoked_key_stops_and_moves_to_the_other_list(acme, staff, run):
    key = Key.objects.get()
    assert "No live keys" in staff.post(f"keys/{key.id}/revoke").words
    acme.agent.get(f"/runs/{run.id}", 401)
    assert key.id in staff.get("keys/", old="").html
    staff.post(f"keys/{key.id}/", hours=0, expect=409)


def test_a_reviewer_has_only_their_own_keys_and_roles(acme, sign_in, run):
    theirs, person = Key.objects.get(), sign_in("reviewer")
    assert key_on(create(person, "me", role="reviewer")).actor == person.actor
    create(person, "me", 400, role="admin")
    create(person, "agent", 403, name="mine")
    assert theirs.id not in person.get("keys/").html
    person.post(f"keys/{theirs.id}/revoke", expect=404)
    assert Key.objects.count() == 2


def test_an_admin_cannot_rotate_their_way_into_a_colleagues_key(sign_in):
    create(sign_in("reviewer"), "me", role="reviewer")
    page = sign_in("admin").post(f"keys/{Key.objects.get().id}/", hours=1, expect=409)
    assert "makes their own keys" in page.words


def test_security_and_other_tenants_cannot_change_a_key(sign_in, rival, run):
    path = f"keys/{Key.objects.get().id}/"
    for person, status in [(sign_in("security"), 403), (sign_in(cast=rival), 404)]:
        person.post(path, hours=0, expect=status)
        person.post(f"{path}revoke", expect=status)
    assert Key.objects.get().live


def test_a_key_gets_the_scopes_and_rate_limit_that_were_chosen(staff):
    api = key_on(create(staff, "agent", name="a", scopes=["render"], rate_limit=1500))
    assert api.post("/runs", 403, user="u").code == "out_of_scope"
    assert "render Rate limit 1,500 requests" in staff.get(f"keys/{Key.objects.get().id}/").words
