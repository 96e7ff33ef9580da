"""Importing and testing a policy file in the console."""

from django.core.files.uploadedfile import SimpleUploadedFile

from agents.models import AuditEvent, StandingPlan
from tests.console.pages.filling import form_on
from tests.support.pages import refused
from tests.support.policy import OFFICE
from tests.support.tools import opened, tool


def preview(person, text):
    file = SimpleUploadedFile("labels.toml", text)
    return form_on(person.get("tools/file/"), "Preview the import").send(file=file)


def exported(person):
    """The tenant's labels, with one edit of the person's own."""
    text = person.get("tools/file/labels.toml").content
    return text.replace(b"[tools.calculate]", b"[tools.calculate]\ndeadline_seconds = 60")


def test_the_preview_lists_each_field_that_differs(acme, staff):
    page = preview(staff, exported(staff))
    assert "calculate. deadline_seconds: 86400 → 60" in page.words
    assert "Undoes" not in page.words
    assert tool(acme, "calculate").label_version == 1
    assert "Changed 1 of" in form_on(page, "Import the policy").send().words


def test_a_file_from_before_a_colleagues_save_undoes_it_only_when_told_to(acme, staff, sign_in):
    text, kim = exported(staff), sign_in(name="Kim")
    kim.post("tools/tool/send_email/", opened(kim, "send_email"), when_tainted="block")
    page = preview(staff, text)
    assert 'send_email. when_tainted: "block" → "review" Undoes the change by Kim' in page.words
    assert page.words.count("Undoes") == 1
    page = form_on(page, "Import the policy").send(expect=400)
    assert tool(acme, "send_email").label.when_tainted == "block"
    form_on(page, "Import the policy").send(undo="on")
    assert tool(acme, "send_email").label.when_tainted == "review"


def test_a_save_after_the_preview_is_shown_and_not_undone_by_sending_again(acme, staff):
    form = form_on(preview(staff, exported(staff)), "Import the policy")
    acme.label("send_email", when_tainted="block")
    page = refused(form, undo="on")
    assert "send_email Version 1 Version 2" in page.words
    assert '"block" → "review" Undoes' in page.words
    form_on(page, "Import the policy").send(expect=400)
    assert tool(acme, "send_email").label.when_tainted == "block"


def test_an_edited_list_that_brings_back_a_removed_item_counts_as_undoing(acme, staff):
    for hosts in (["a.test", "b.test"], ["a.test"]):
        acme.label("get", url_arguments=["url"], fetch_allowlist=hosts)
    file = b'[tools.get]\nurl_arguments = ["url"]\nfetch_allowlist = ["a.test", %s"c.test"]'
    assert "Undoes" in preview(staff, file % b'"b.test", ').words
    assert "Undoes" not in preview(staff, file % b"").words


def test_a_whole_policy_is_previewed_in_words_and_then_imported_once(acme, staff):
    page = preview(staff, OFFICE.encode())
    assert "Adds the audience hr. It consists of hana@acme.test and omar@acme.test." in page.words
    assert "the group finance is new" in page.words
    assert "No recent decision would have changed" in page.words
    assert not StandingPlan.objects.exists()
    form = form_on(page, "Import the policy")
    assert "Changed 1 of 1 plans: reply." in form.send().words
    staff.http.post(form.action, form.data())  # the second click
    assert AuditEvent.objects.filter(action="policy.imported").count() == 1
    assert b"[plans.reply]" in staff.get("tools/file/labels.toml").content


def test_a_plan_that_a_colleague_adds_after_the_preview_is_not_retired_unseen(acme, staff):
    form = form_on(preview(staff, OFFICE.encode()), "Import the policy")
    acme.admin.post("/standing-plans", name="theirs", tool="send_email", arguments={})
    assert "Retires the plan theirs." in refused(form).words
    assert StandingPlan.objects.get().live


def test_a_changed_rule_that_brings_back_an_old_one_counts_as_undoing(acme, staff):
    for rules in ([{"then": "review"}], []):
        acme.label("get", rules=rules)
    file = b'[tools.get]\nrules = [{ then = "review" }, { then = "deny" }]'
    assert "Undoes" in preview(staff, file).words


def test_cases_run_against_the_policy_in_force_or_a_file(acme, staff):
    def run(cases, expect=200, **policy):
        files = {n: SimpleUploadedFile(n, text) for n, text in {"file": cases, **policy}.items()}
        return staff.post("tools/file/test", expect=expect, **files).words

    cases = b'cases = [{ name = "<b>", tainted = true, tool = "pay", expect = "deny" }]'
    assert "1 case passed" in run(cases)
    failed = run(cases, policy=b"[tools.pay]")
    assert "1 of 1 case failed" in failed
    assert "'<b>': expected deny, got review" in failed
    assert "See line 2." in run(b"[[cases]]\ntol = 'pay'", 400)
    assert tool(acme, "pay").label.when_tainted == "block"
