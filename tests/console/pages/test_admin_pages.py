"""What holds for all the pages on tools, runs, keys, people and the audit log."""

from agents.identity.members import add_member
from agents.models import Key
from tests.agents.rendering.forms import hostile_forms
from tests.support.statements import query_counts

LISTS = [
    *("tools/", "tools/unlabelled/", "tools/stores/", "tools/stores/drafts/", "tools/connectors/"),
    *("runs/", "runs/agents/", "runs/users/", "keys/", "people/", "audit/"),
]
FETCHERS = "img, picture, video, audio, svg, iframe, object, embed, style, link, script, [hx-get]"


def test_no_page_makes_more_queries_as_its_rows_grow(acme, staff, run):
    def grow(number):
        name = f"n{number}"
        acme.key("agent", name).run(user=name).use("draft_email")
        acme.agent.run(parent=run.id)
        acme.agent.post("/tools", tools=[{"name": name}])
        acme.label("pay", approvals=number + 2)
        acme.key("reviewer", name)
        run.read()
        run.call(f"unknown{number}")

    paths = [*LISTS, f"runs/{run.id}/", "tools/tool/pay/"]
    grow(0)
    before = query_counts(staff, paths)
    for number in (1, 2, 3):
        grow(number)
    assert query_counts(staff, paths) == before


def test_hostile_text_fetches_nothing_and_is_shown_on_every_page(acme, browse, listener):
    forms = hostile_forms(listener.url)
    every = "\n\n".join(forms.values())
    schema = {"properties": {text: {"description": text} for text in forms.values()}}
    for description in ("Adds.", every):
        tools = [
            {"name": name, "description": description, "parameters": schema}
            for name in ("calculate", "new")
        ]
        acme.agent.post("/tools", tools=tools)
    for text in forms.values():  # each alone, too, where a field is short or a list cuts it
        run = acme.agent.run(user=text[-255:], task=text)
        run.use("draft_email")
    name = forms["breakout"]
    member = add_member(actor=acme.operator, name=name, roles=["reviewer"])
    run = acme.key("agent", name).run(user=name, task=every)
    for text in forms.values():
        run.read(text, uri=text)
        run.call("calculate", {text: text})
    source = run.read(every, uri=every)

    whole = ["tools/tool/calculate/", "tools/tool/new/", "tools/unlabelled/", "runs/users/"]
    whole += [f"runs/{run.id}/", f"runs/sources/{source}/"]
    others = [f"people/{member.id}/", f"keys/{Key.objects.latest('id').id}/"]
    for path in dict.fromkeys([*whole, *LISTS, *others, "audit/?action=agent"]):
        page = browse(path)
        assert page.locator("main").locator(FETCHERS).count() == 0, path
        if path in whole:
            text = page.inner_text("main")
            assert [name for name in forms if f"/{name}" not in text] == [], path
            assert all(note in text for note in ("U+202E", "xn--pple-43d", "hidden text: ![a]"))
    assert listener.requests == []


def test_an_admin_labels_a_tool_and_accepts_its_change_in_a_browser(acme, browse):
    suggested = {"source": False, "sink_risk": "low", "private": False}
    tools = [{"name": "a.b", "suggested_label": suggested}, {"name": "post"}]
    acme.agent.post("/tools", tools=tools)
    page = browse("tools/")
    page.get_by_role("link", name="Label all").click()
    page.get_by_label("Use this label").check()
    for field, value in [("sink_risk", "high"), ("source", "no"), ("private", "no")]:
        page.check(f"[name=post-{field}][value={value}]")
    page.get_by_role("button", name="Save labels").click()
    page.get_by_text("Labelled 2 of 2.").wait_for()

    acme.agent.post("/tools", tools=[{"name": "a.b", "description": "Changed."}])
    browse("tools/tool/a.b/").get_by_role("button", name="Accept the definition").click()
    page.get_by_text("Saved as version 2.").wait_for()
    run = acme.agent.run()
    run.read()
    assert (run.tools()["a.b"], run.tools()["post"]) == ("direct", "review")
