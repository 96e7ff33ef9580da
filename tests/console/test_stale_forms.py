"""Sam opens a form, a colleague saves first, and then Sam sends it."""

import threading
from functools import partial

import pytest

from agents.dispatch.connectors import new_webhook_secret, options_of, save_connector, secret_of
from agents.identity import members
from agents.models import Agent, Channel, Connector
from agents.notifications.channels import save_channel
from console.pages.stale import EditForm
from memory import attributes, namespaces
from memory.erasure import retention
from memory.quarantine import cases
from tests.console import memories
from tests.console.filling import form_on
from tests.console.test_double_submit import at_once

OLD, NEW, MINE = (f"https://{name}.example.test/" for name in ("old", "new", "mine"))
STALE = "Nothing was saved: this has changed since you opened the page."


def refused(form, **typed):
    page = form.send(expect=409, **typed)
    assert STALE in page.words
    return page


def hook(acme, url, secret=""):
    options = {"url": url, "timeout_seconds": 10}
    return save_connector(
        actor=acme.operator, name="hook", kind="webhook", options=options, secret=secret
    )


@pytest.fixture
def connector(acme):
    return f"tools/connectors/{hook(acme, OLD, new_webhook_secret()).id}/"


def test_a_removed_person_does_not_get_their_roles_back(acme, staff, sign_in):
    kim = sign_in("reviewer", "admin")
    form = form_on(staff.get(f"people/{kim.member.id}/"), "Save roles")
    members.set_roles(actor=acme.operator, member=kim.member, roles=[])
    page = refused(form, roles=["reviewer"])
    assert "Roles Admin, Reviewer Nothing" in page.words
    kim.get("queue/", 404)
    form_on(page, "Save roles").send()
    kim.get("queue/", 404)


def test_a_connector_keeps_the_colleagues_url_and_gets_my_timeout(acme, staff, connector):
    form = form_on(staff.get(connector), "Save")
    hook(acme, NEW)
    page = refused(form, timeout_seconds=7)
    assert f"URL {OLD} {NEW}" in page.words
    assert options_of(Connector.objects.get())["timeout_seconds"] == 10
    form_on(page, "Save").send()
    options = options_of(Connector.objects.get())
    assert (options["url"], options["timeout_seconds"]) == (NEW, 7)


def test_a_field_that_both_changed_keeps_mine_and_says_what_it_replaces(acme, staff, connector):
    form = form_on(staff.get(connector), "Save")
    hook(acme, NEW)
    page = refused(form, url=MINE)
    assert f"{NEW} You changed this too. Saving replaces it with yours: {MINE}" in page.words
    assert form_on(page, "Save")["url"] == MINE


def test_a_form_that_comes_back_for_a_wrong_value_is_still_checked(acme, staff, connector):
    page = form_on(staff.get(connector), "Save").send(expect=400, timeout_seconds="soon")
    hook(acme, NEW)
    refused(form_on(page, "Save"), timeout_seconds=7)


def test_a_colleagues_new_secret_is_noticed_and_neither_secret_is_shown(acme, staff, connector):
    form, theirs, mine = (
        form_on(staff.get(connector), "Save"),
        *(new_webhook_secret() for _ in "ab"),
    )
    hook(acme, OLD, theirs)
    page = refused(form, secret=mine)
    assert "Enter it again: it was not saved" in page.words
    assert "whsec_" not in page.html
    assert secret_of(Connector.objects.get()) == theirs


def test_what_a_colleague_changed_is_not_deleted_unseen(acme, staff, connector):
    form = form_on(staff.get(connector), "Delete")
    hook(acme, NEW)
    assert "You changed" not in refused(form).words
    assert "No connectors" in form_on(staff.get(connector), "Delete").send().words


def test_a_channels_topics_are_merged_box_by_box(acme, staff, connector):
    save = partial(save_channel, actor=acme.operator, connector="hook")
    first, second, third = form_on(staff.get("people/notifications/new/"), "Save")["topics"][:3]
    channel = save(topics=[first, second])
    form = form_on(staff.get(f"people/notifications/{channel.id}/"), "Save")
    save(topics=[first], channel=channel)
    form_on(refused(form, topics=[first, second, third]), "Save").send()
    assert Channel.objects.get().topics == [first, third]


def test_retention_keeps_the_colleagues_period(staff):
    retention.set_policy(actor=staff.actor, run_days=30, record_days=30)
    form = form_on(staff.get("incidents/policies/"), "Save retention")
    retention.set_policy(actor=staff.actor, run_days=30, record_days=None)
    form_on(refused(form, run_days=60), "Save retention").send()
    kept = retention.policy(staff.actor)
    assert (kept.run_days, kept.record_days) == (60, None)


def test_the_two_person_rule_is_not_switched_off_by_an_old_page(acme, staff):
    form = form_on(staff.get("incidents/policies/"), "Save the rule")
    cases.set_second_person(actor=acme.operator, required=True)
    form_on(refused(form), "Save the rule").send()
    assert cases.second_person_required(acme.tenant.id)


def test_an_attribute_is_not_loosened_or_replaced_unseen(acme, staff):
    set_tone = partial(attributes.set_attribute, actor=acme.operator, name="tone", values=["dry"])
    blank = form_on(staff.get("memory/attributes/"), "Save")
    set_tone(risk="low")
    refused(blank, name="Tone", values="warm")
    page = staff.get("memory/attributes/", name="tone")
    set_tone(risk="confirm")
    refused(form_on(page, "Remove"))
    form_on(refused(form_on(page, "Save"), values="dry\r\nwarm"), "Save").send()
    listing = attributes.listing(acme.tenant.id, "tone")
    assert (listing.risk, listing.values) == ("confirm", ("dry", "warm"))


def test_an_agent_does_not_get_back_a_kind_or_a_namespace(acme, staff, run):
    agent, shared = Agent.objects.get(), memories.shared(acme)
    kinds = form_on(staff.get("memory/agents/"), "Save")
    namespaces.set_writable_kinds(actor=acme.operator, agent=agent, kinds=["outcome", "summary"])
    page = refused(kinds, kinds=[kind for kind in kinds["kinds"] if kind != "summary"])
    form_on(page, "Save").send()
    assert namespaces.writable_kinds(agent.id) == ["outcome"]

    grant = partial(namespaces.set_access, actor=acme.operator, namespace=shared, agent=agent)
    grant(access="write")
    reads = form_on(staff.get(f"memory/namespaces/{shared.id}/"), "Reads")
    grant(access="none")
    page = refused(reads)
    assert not shared.grants.exists()
    form_on(page, "Reads").send()
    assert not shared.grants.get().writes


@pytest.mark.postgresql
@pytest.mark.django_db(transaction=True)
def test_of_two_admins_who_save_at_once_one_wins(sign_in, connector, monkeypatch):
    """Both are past the first check before either saves, so only the lock can tell them apart."""
    line, saving = threading.Barrier(2), EditForm.saving

    def together(form, *locks):
        line.wait(10)
        return saving(form, *locks)

    monkeypatch.setattr(EditForm, "saving", together)
    forms = {url: form_on(sign_in().get(connector), "Save") for url in (NEW, MINE)}
    posts = [
        partial(form.http.post, form.action, form.data(url=url)) for url, form in forms.items()
    ]
    outcome = {answer.status_code: url for answer, url in zip(at_once(*posts), forms, strict=True)}
    assert sorted(outcome) == [303, 409]
    assert options_of(Connector.objects.get())["url"] == outcome[303]
