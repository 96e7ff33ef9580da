import pytest

from agents import audiences, limits
from agents.errors import Conflict, Forbidden, NotFound, TooLarge
from agents.gate.audience import Named
from agents.models import AuditEvent


def save(cast, **named):
    return audiences.save(actor=cast.operator, audiences=named)


def test_an_audience_is_kept_in_lower_case_and_saving_it_again_changes_nothing(acme):
    hr = Named(("Hana@Acme.test", "hana@acme.test", "user"), "People@acme.test")
    assert (save(acme, hr=hr), save(acme, hr=hr)) == (["hr"], [])
    assert audiences.named_in(acme.tenant.id) == {
        "hr": Named(("hana@acme.test", "user"), "people@acme.test")
    }
    assert AuditEvent.objects.get(action="audience.saved").detail["members"] == 2


@pytest.mark.parametrize(
    ("name", "audience", "error"),
    [
        ("HR", Named(()), "HR.name: must be up to 64 lower-case letters"),
        ("public", Named(()), "public.name: is reserved"),
        ("all", Named(("Hana <hana@acme.test>",)), "all.members: must be a list of addresses"),
        ("all", Named(("staf",)), "no audience named staf. Did you mean staff?"),
        ("all", Named(("all",)), "all contains all"),
        ("hr", Named(("staff",)), "hr.members: an audience cannot contain itself"),
        ("hr", Named(("all@acme.test",)), "cannot contain itself"),
        ("all", Named((), "ALL@acme.test"), "all.address: is the address of staff."),
        ("all", Named((), "*@acme.test"), "all.address: must be one address"),
    ],
)
def test_a_faulty_audience_is_refused_and_nothing_is_saved(acme, name, audience, error):
    save(acme, staff=Named(("hr",), "all@acme.test"), hr=Named(("hana@acme.test",)))
    before = audiences.named_in(acme.tenant.id)
    with pytest.raises(audiences.AudienceError) as refusal:
        save(acme, sound=Named(()), **{name: audience})
    assert error in refusal.value.detail
    assert audiences.named_in(acme.tenant.id) == before


def test_two_audiences_can_swap_their_addresses(acme):
    save(acme, a=Named((), "a@acme.test"), b=Named((), "b@acme.test"))
    assert save(acme, a=Named((), "b@acme.test"), b=Named((), "a@acme.test")) == ["a", "b"]


def test_audiences_may_be_large_but_are_bounded(acme):
    assert save(acme, staff=Named(tuple(f"{n}@acme.test" for n in range(20_000))))
    with pytest.raises(audiences.AudienceError, match="at most 100000 entries"):
        save(acme, staff=Named(("a@acme.test",) * (limits.AUDIENCE_MEMBERS + 1)))
    with pytest.raises(TooLarge):
        save(acme, **{f"team{n}": Named(()) for n in range(limits.AUDIENCES)})


def test_an_audience_is_deleted_only_once_nothing_names_it(acme):
    save(acme, staff=Named(("hr",)), hr=Named(()))
    acme.label("crm_lookup", audience=["hr"])
    with pytest.raises(Conflict, match="the tool crm_lookup, the audience staff"):
        audiences.delete(actor=acme.operator, name="hr")
    acme.label("crm_lookup", audience=["public"])
    for name in ("staff", "hr"):
        audiences.delete(actor=acme.operator, name=name)
    assert audiences.named_in(acme.tenant.id) == {}
    with pytest.raises(NotFound):
        audiences.delete(actor=acme.operator, name="hr")


def test_only_an_admin_changes_audiences(acme):
    with pytest.raises(Forbidden):
        audiences.save(actor=acme.security.actor, audiences={"hr": Named(())})
    with pytest.raises(Forbidden):
        audiences.delete(actor=acme.agent.actor, name="hr")


def test_only_an_admin_marks_an_agent_unattended_and_the_log_says_so(acme):
    path = f"/agents/{acme.agent.actor.id}/mode"
    acme.agent.post(path, unattended=True, expect=403)
    acme.admin.post(path, expect=400)
    for _ in range(2):
        answer = acme.admin.post(path, unattended=True)
    assert (answer.unattended, answer.observe_mode) == (True, False)
    assert AuditEvent.objects.get(action="agent.unattended").actor_name == "admin"
