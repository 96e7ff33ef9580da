"""Every hostile form, on every page that shows untrusted text. To cover a page, add to `PAGES`."""

import pytest

from agents.detection import scanning
from tests.agents.insights.history import insight_pages
from tests.agents.rendering.forms import hostile_forms
from tests.console.pages.incidents import incident_pages
from tests.console.pages.memories import memory_pages
from tests.support.cast import MAIL

ACTIVE = (
    "main :is(img, picture, video, audio, iframe, object, embed, script, style, link, meta,"
    " svg:not(.chart, .graph, .graph > a > svg), image, use, foreignObject,"
    " base, [style], [ontoggle], [href^='javascript:'])"
)
REVEALED = ["hidden text: ![a]", "U+200B", "U+202E", "U+E01", "xn--pple-43d", "blank lines⟧"]


def queue_pages(acme, forms):
    """Each function here stores the forms, and returns the paths that show them."""
    text = "\n\n".join(forms.values())
    properties = {name: {"description": form, "enum": [form]} for name, form in forms.items()}
    acme.agent.post("/tools", tools=[{"name": "post", "parameters": {"properties": properties}}])
    acme.label("send_email", approvals=2)
    run = acme.agent.run(forms["breakout"], task=text)
    run.say(text)
    run.read(text, uri=forms["breakout"])
    named = run.call("post", {**forms, **{form: [form] for form in forms.values()}}, content=forms)
    edited, rejected = run.send(body=text), run.send()
    acme.reviewer.approve(edited, arguments={**MAIL, "subject": text})
    acme.reviewer.reject(rejected, reason=forms["breakout"] + forms["hx-get"])
    other = acme.agent.run(task=forms["img"])
    other.read()
    for index, form in enumerate(forms.values()):
        if index == 20:
            other = acme.agent.run(task=forms["svg"])
            other.read()
        other.send(to=form)
    scanning.scan()
    cards = [f"queue/{call.id}/{page}" for call in (named, edited) for page in ("", "edit/")]
    return ["queue/", "queue/?state=finished", f"queue/{rejected.id}/", *cards]


PAGES = [incident_pages, insight_pages, memory_pages, queue_pages]


@pytest.mark.parametrize("pages", PAGES)
def test_no_page_fetches_or_runs_anything(browse, page, acme, listener, live_server, pages):
    forms = hostile_forms(listener.url)
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    for path in pages(acme, forms):
        browse(path)
        page.evaluate("document.querySelectorAll('main details').forEach(d => d.open = true)")
        page.evaluate("scrollTo(0, document.body.scrollHeight)")
        page.evaluate("fetch('/healthz').then(() => new Promise(requestAnimationFrame))")
        assert page.locator(ACTIVE).count() == 0, path
        assert (
            page.locator(f"[hx-get*=':{listener.port}'], [action*=':{listener.port}']").count() == 0
        )
    assert listener.requests == []
    assert [url for url in requested if not url.startswith(live_server.url)] == []


def test_the_card_reveals_what_the_forms_hide(staff, tainted, listener):
    forms = hostile_forms(listener.url)
    words = staff.get(f"queue/{tainted.call('post', forms).id}/").words
    assert [note for note in REVEALED if note not in words] == []
    assert [name for name in forms if name != "tag-characters" and f"/{name}" not in words] == []


def test_the_policy_alone_would_stop_a_fetch(page, live_server, listener):
    page.goto(f"{live_server.url}/accounts/login/")
    page.evaluate(
        """url => new Promise(settle =>
            Object.assign(new Image(), {onerror: settle, onload: settle, src: url}))""",
        listener.url,
    )
    assert listener.requests == []
