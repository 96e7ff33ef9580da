"""Sam opens a form, a colleague saves first, and then Sam sends it."""

import threading
from datetime import timedelta
from functools import partial

import pytest

from agents.calls.groups import save_group
from agents.dispatch.connectors import new_webhook_secret, options_of, save_connector, secret_of
from agents.errors import Conflict
from agents.identity import keys, members
from agents.identity.tenants import set_disabled
from agents.models import Agent, Channel, Connector, Key
from agents.notifications.channels import save_channel
from console.pages.common.stale import EditForm
from memory import attributes, namespaces
from memory.erasure import retention
from memory.quarantine import cases
from tests.console.pages import memories
from tests.console.pages.filling import form_on
from tests.support.pages import refused
from tests.support.races import at_once
from tests.support.tools import condition, register, rows, tool

OLD, NEW, MINE = (f"https://{name}.example.test/" for name in ("old", "new", "mine"))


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


def test_a_group_does_not_get_back_a_member(acme, staff, sign_in):
    kim = sign_in("reviewer", name="Kim").member
    group = save_group(actor=acme.operator, name="finance", members=[kim.id], tools=[])
    form = form_on(staff.get(f"people/groups/{group.id}/"), "Save")
    members.set_roles(actor=acme.operator, member=kim, roles=[])
    page = refused(form, tools="pay")
    assert "Members Kim Nothing" in page.words
    form_on(page, "Save").send()
    assert (group.seats.count(), group.routes.get().tool) == (0, "pay")


def test_a_label_keeps_the_colleagues_field_and_gets_mine(acme, staff):
    form = form_on(staff.get("tools/tool/pay/"), "Save label")
    acme.label("pay", approvals=3)
    page = refused(form, deadline_seconds=60)
    assert "Approvals needed" in page.words.partition("The page now holds")[0]
    form_on(page, "Save label").send()
    label = tool(acme, "pay").label
    assert (label.approvals, label.deadline_seconds) == (3, 60)


def test_a_host_or_a_condition_that_a_colleague_changed_is_merged_with_mine(acme, staff):
    small, euros = {"amount": {"one_of": [5]}}, {"currency": {"one_of": ["EUR"]}}
    fetches = {"url_arguments": ["url"]}
    acme.label("pay", **fetches, fetch_allowlist=["a.test", "b.test"], low_risk_when=small)
    form = form_on(staff.get("tools/tool/pay/"), "Save label")
    acme.label("pay", **fetches, fetch_allowlist=["a.test", "c.test"], low_risk_when=small | euros)
    mine = (condition("amount", "one_of", "5"), condition("to", "one_of", "me"))
    page = refused(form, fetch_allowlist="b.test,d.test", **rows("low_risk_when", *mine))
    assert "You changed this too" not in page.words
    form_on(page, "Save label").send()
    label = tool(acme, "pay").label
    assert label.fetch_allowlist == ("c.test", "d.test")
    assert set(label.as_fields()["low_risk_when"]) == {"amount", "currency", "to"}


def test_a_recipient_that_a_colleague_removed_stays_removed(acme, staff):
    options = {"sender": "a@acme.test", "host": "mail.acme.test", "security": "starttls"}
    save_connector(actor=acme.operator, name="mail", kind="smtp", options=options, secret="")
    save = partial(save_channel, actor=acme.operator, connector="mail", topics=["calls"])
    channel = save(recipients=["ann@acme.test", "left@acme.test"])
    form = form_on(staff.get(f"people/notifications/{channel.id}/"), "Save")
    save(recipients=["ann@acme.test"], channel=channel)
    form_on(refused(form, recipients=f"{form['recipients']};\r\nbo@acme.test"), "Save").send()
    assert Channel.objects.get().recipients == ["ann@acme.test", "bo@acme.test"]


@pytest.mark.parametrize("typed", ["dry\r\nrude\r\nvery warm", "dry, rude, very warm"])
def test_an_attributes_value_that_a_colleague_removed_stays_removed(acme, staff, typed):
    set_tone = partial(attributes.set_attribute, actor=acme.operator, name="tone", risk="low")
    set_tone(values=["dry", "rude"])
    form = form_on(staff.get("memory/attributes/", name="tone"), "Save")
    set_tone(values=["dry"])
    form_on(refused(form, values=typed), "Save").send()
    assert attributes.listing(acme.tenant.id, "tone").values == ("dry", "very warm")


def test_labelling_many_tools_keeps_the_answers_for_those_that_nobody_labelled(acme, staff):
    for name in "ab":
        register(acme, name)
    form = form_on(staff.get("tools/unlabelled/"), "Save labels")
    acme.label("a", approvals=3)
    register(acme, "b", description="Changed.")
    answers = {"sink_risk": "low", "source": "no", "private": "no"}
    page = refused(form, **{f"{name}-{key}": v for name in "ab" for key, v in answers.items()})
    assert "b Another definition" in page.words
    form_on(page, "Save labels").send()
    assert (tool(acme, "a").label.approvals, tool(acme, "b").label.sink_risk) == (3, "low")


def test_an_old_enable_does_not_lift_a_newer_stop(staff, run):
    switch = partial(set_disabled, actor=staff.actor, subject=Agent.objects.get())
    disable = form_on(staff.get("runs/agents/"), "Disable agent")
    switch(disabled=True)
    enable = form_on(staff.get("runs/agents/"), "Enable agent")
    switch(disabled=False)
    disable.send()
    refused(enable)
    assert Agent.objects.get().disabled_at


def test_a_colleagues_new_invitation_is_not_ended_unseen(acme, staff):
    kim = members.add_member(actor=acme.operator, name="Kim", roles=["reviewer"])
    form = form_on(staff.get(f"people/{kim.id}/"), "New invitation link")
    token = members.invite(actor=acme.operator, member=kim)
    refused(form)
    assert members.invited_member(token) == kim


@pytest.mark.parametrize("later", ["same run", "another run", "unfinished"])
def test_mark_emptied_leaves_a_write_that_the_admin_had_not_seen(acme, staff, tainted, later):
    def draft_is_tainted():
        reader = acme.agent.run()
        reader.use("list_drafts")
        return reader.get().tainted

    acme.label("list_drafts", source=False, sink_risk="low", reads=["drafts"])
    tainted.use("draft_email")
    running = tainted.call("draft_email") if later == "unfinished" else None
    form = form_on(staff.get("tools/stores/drafts/"), "Mark emptied")
    if not running:
        writer = tainted if later == "same run" else acme.agent.run()
        writer.read()
        writer.use("draft_email")
    assert "The writes of 1 run still count" in form.send().words
    assert draft_is_tainted()
    if running:
        acme.agent.report(running, output="Saved.")
    form_on(staff.get("tools/stores/drafts/"), "Mark emptied").send()
    assert not draft_is_tainted()


def test_a_key_that_was_revoked_meanwhile_gets_no_successor(acme, run):
    opened = Key.objects.get()
    keys.revoke_key(actor=acme.operator, key=Key.objects.get())
    with pytest.raises(Conflict, match="revoked"):
        keys.rotate_key(actor=acme.operator, key=opened, grace=timedelta(0))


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
