"""Every form of a tenant's pages: sent twice, sent while signed out, and sent when stale."""

from dataclasses import replace
from urllib.parse import urlsplit

import pytest
from django.core import signing
from django.test import Client
from django.urls import resolve

from console.pages.common import drafts, stale, stamps
from tests.console.pages.filling import forms_on
from tests.contract.sending import stored, undone
from tests.contract.table import PAGES

pytestmark = pytest.mark.django_db

# Routes whose form replaces or deletes what someone else may have saved. They use `EditForm`.
OVERWRITE = {
    *("person", "person-invite", "group", "group-delete", "channel", "channel-delete"),
    *("tool", "label-file", "connector", "connector-delete", "agent-switch", "user-switch"),
    *("attributes", "attribute-unlist", "namespace", "writers"),
    *("policies", "case-effect", "audience", "audience-delete"),
}
# The others, by the reason why an old page can undo nothing.
OTHERS = {
    "It only adds something": (
        *("keys", "people", "group-new", "channel-new", "connector-new", "plan-new", "namespaces"),
        *("imports", "procedure-write", "procedure-revise", "case-new", "audience-new"),
    ),
    "It stores nothing, or only an audit row": (
        *("call_image", "case-download", "connector-test", "channel-test", "tool-trial"),
    ),
    "It stores nothing": ("label-test",),
    "It names the version that it was shown": (
        *("queue", "call", "call_edit", "call-report", "dispute", "label-all"),
    ),
    "It covers only what its page showed": ("store-emptied", "case-group"),
    "It takes a step that cannot be taken back, and the service checks the state": (
        *(
            "key",
            "key-revoke",
            "run-end",
            "import-stop",
            "import-confirm",
            "plan-retire",
            "record",
            "erase",
        ),
        *("case-release", "case-confirm", "case-lift", "restore", "restore-decide"),
        "grant-revoke",
    ),
    "It has two states, and its button names the one that the page did not show": (
        *("agent-mode", "agent-writers", "agent-attendance"),
    ),
}
POSTS = [row for row in PAGES if row.method == "POST"]


def name_of(path):
    return resolve(urlsplit(path).path.replace("{tenant}", "acme")).url_name


def each(rows):
    return pytest.mark.parametrize("row", rows, ids=str)


def rows_changed_since(before):
    return {row for row in stored() ^ before if not row.startswith("agents_sealedform")}


@pytest.fixture(scope="module")
def shown(world):
    """Every form on every page that the table opens."""
    found = []
    for row in PAGES:
        if row.method == "GET" and row.who:
            with undone():
                page = row.filled(world).send(row.client(world, row.who[-1]))
                found += [] if page.streaming else forms_on(page)
            if "admin" in row.who and not page.streaming:
                with undone():
                    found += forms_on(row.filled(world).send(row.client(world, "admin")))
    return found


def from_a_page(world, row):
    """The row's request with a real stamp, and the browser that was given that stamp."""
    browser = world.another_tab(row.who[0])
    stamp = forms_on(browser.get(f"/t/{world.slug}/keys/"))[0][stamps.FIELD]
    return replace(row.filled(world), body={**row.filled(world).body, stamps.FIELD: stamp}), browser


def test_every_form_is_guarded_or_says_why_it_need_not_be():
    """test_access.py makes sure that the table has every route and method."""
    declared = [*OVERWRITE, *(name for names in OTHERS.values() for name in names)]
    assert sorted(declared) == sorted({name_of(row.path) for row in POSTS}), (
        "If a new form overwrites something, build it on stale.EditForm and add its "
        "route to OVERWRITE. If not, give the reason in OTHERS."
    )


def test_every_form_on_a_page_has_its_hidden_fields(shown):
    assert len({name_of(form.action) for form in shown}) > 40
    for form in shown:
        assert form[stamps.FIELD], form.action
        assert all(map(drafts.PASSWORDS.fullmatch, form.passwords)), form.action
        # Disable is never held up, and an upload leads to the preview that has the field.
        if name_of(form.action) in OVERWRITE - {"agent-switch", "user-switch", "label-file"}:
            assert form[stale.FIELD], form.action
        if form[stale.FIELD]:
            assert not form.refilled_on_back, f'{form.action} needs autocomplete="off"'


@each([row for row in POSTS if name_of(row.path) in OVERWRITE])
def test_a_stale_form_changes_nothing(world, row):
    request, before = row.filled(world), stored()
    seen = signing.dumps({"A setting": ["since removed"]}, salt="pratique.seen")
    request = replace(request, body={**request.body, stale.FIELD: seen})
    response = request.send(world.another_tab(row.who[0]))
    assert response.status_code == 409
    assert b"since removed" in response.content
    assert not rows_changed_since(before)


@each([row for row in POSTS if name_of(row.path) != "case-download"])  # each one is an export
def test_a_form_that_is_sent_twice_works_once_and_ends_in_the_same_place(world, row):
    request, browser = from_a_page(world, row)
    first, after_one = request.send(browser), stored()
    second = request.send(browser)
    assert (second.status_code, second.get("Location")) == (
        first.status_code,
        first.get("Location"),
    )
    assert not rows_changed_since(after_one)


@each(POSTS)
def test_a_form_that_is_sent_while_signed_out_is_kept_and_not_applied(world, row):
    (request, browser), before = from_a_page(world, row), stored()
    to_sign_in = request.send(Client())["Location"]
    assert to_sign_in.startswith("/accounts/login/")
    id = to_sign_in.rpartition("%3D")[2]
    # Its own page is the one that might act on it. A route that takes only POST answers 405.
    page = replace(request, method="GET", query={**request.query, "draft": id}).send(browser)
    assert page.status_code in (200, 405)
    assert page.wsgi_request.draft.action == request.path
    assert not rows_changed_since(before)
