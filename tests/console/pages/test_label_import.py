"""Importing a label file over labels that are in force."""

from django.core.files.uploadedfile import SimpleUploadedFile

from tests.console.pages.filling import form_on
from tests.support.pages import refused
from tests.support.tools import opened, tool


def preview(person, text):
    file = SimpleUploadedFile("labels.toml", text)
    return form_on(person.get("tools/file/"), "Import labels").send(file=file)


def exported(person):
    """The tenant's labels, with one edit of the person's own."""
    text = person.get("tools/file/labels.toml").content
    return text.replace(b"[tools.calculate]", b"[tools.calculate]\ndeadline_seconds = 60")


def test_the_preview_lists_each_field_that_differs(acme, staff):
    page = preview(staff, exported(staff))
    assert "calculate deadline_seconds: 86400 → 60" in page.words
    assert "Undoes" not in page.words
    assert tool(acme, "calculate").label_version == 1
    assert "Labels changed: 1 of" in form_on(page, "Import labels").send().words


def test_a_file_from_before_a_colleagues_save_undoes_it_only_when_told_to(acme, staff, sign_in):
    text, kim = exported(staff), sign_in(name="Kim")
    kim.post("tools/tool/send_email/", opened(kim, "send_email"), when_tainted="block")
    page = preview(staff, text)
    assert 'send_email when_tainted: "block" → "review" Undoes the change by Kim' in page.words
    assert page.words.count("Undoes") == 1
    page = form_on(page, "Import labels").send(expect=400)
    assert tool(acme, "send_email").label.when_tainted == "block"
    form_on(page, "Import labels").send(undo="on")
    assert tool(acme, "send_email").label.when_tainted == "review"


def test_a_save_after_the_preview_is_shown_and_not_undone_by_sending_again(acme, staff):
    form = form_on(preview(staff, exported(staff)), "Import labels")
    acme.label("send_email", when_tainted="block")
    page = refused(form, undo="on")
    assert "send_email Version 1 Version 2" in page.words
    assert '"block" → "review" Undoes' in page.words
    form_on(page, "Import labels").send(expect=400)
    assert tool(acme, "send_email").label.when_tainted == "block"


def test_an_edited_list_that_brings_back_a_removed_item_counts_as_undoing(acme, staff):
    for hosts in (["a.test", "b.test"], ["a.test"]):
        acme.label("get", url_arguments=["url"], fetch_allowlist=hosts)
    file = b'[tools.get]\nurl_arguments = ["url"]\nfetch_allowlist = ["a.test", %s"c.test"]'
    assert "Undoes" in preview(staff, file % b'"b.test", ').words
    assert "Undoes" not in preview(staff, file % b"").words
