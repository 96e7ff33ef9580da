"""Labelling a recognised server's tools from the list of tools."""

import pytest

from agents import packs
from tests.console.pages.filling import form_on
from tests.support.pages import link, refused
from tests.support.tools import opened, register, tool


@pytest.fixture(autouse=True)
def git_under_another_prefix(acme):
    for name in packs.named("git").tools:
        register(acme, f"vcs-{name}", description="Another version.")


def opened_preview(staff):
    assert link(staff.get("tools/"), "Preview the git pack").endswith("?pack=git&prefix=vcs-")
    return staff.get("tools/file/", pack="git", prefix="vcs-")


def test_the_pack_labels_only_the_tools_that_have_no_label(acme, staff):
    acme.label("vcs-git_checkout", when_tainted="block")
    page = opened_preview(staff)
    assert "until an admin accepts" in page.words
    assert not tool(acme, "vcs-git_commit").label_version
    form_on(page, "Import the policy").send()
    assert tool(acme, "vcs-git_commit").label.sibling == "vcs-git_add"
    assert tool(acme, "vcs-git_checkout").label.when_tainted == "block"
    assert "git pack" not in staff.get("tools/").words
    assert "which the label does not list" in staff.get("tools/tool/vcs-git_commit/").words


def test_a_label_saved_after_the_preview_is_not_overwritten_unseen(acme, staff):
    form = form_on(opened_preview(staff), "Import the policy")
    acme.label("vcs-git_checkout", when_tainted="block")
    refused(form)
    assert tool(acme, "vcs-git_checkout").label.when_tainted == "block"


def test_only_an_admin_is_offered_the_preview(sign_in):
    reviewer = sign_in("reviewer", name="Kim")
    assert "Preview the git pack" not in reviewer.get("tools/").words
    reviewer.get("tools/file/", pack="git", expect=403)


@pytest.mark.parametrize("name", ["claude-code__Bash", "claude-code__Write"])
def test_saving_a_packs_label_from_its_form_changes_nothing(acme, staff, name):
    form_on(staff.get("tools/file/", pack="claude-code"), "Import the policy").send()
    staff.post(f"tools/tool/{name}/", opened(staff, name))
    assert tool(acme, name).label_version == 1
