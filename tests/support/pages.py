"""Steps that tests of several console pages take."""

import html
import re
from urllib.parse import urljoin, urlsplit

from django.core.files.uploadedfile import SimpleUploadedFile

STALE = "Nothing was saved: this has changed since you opened the page."


def listed(page):
    return re.findall(r'id="row-(call_\w+)"', page.html)


def public_taint(acme):
    run = acme.agent.run("user-2")
    run.use("web_fetch", {"url": "https://vendor.test/"})
    return run


def refresh(page):
    """What the page's timer does."""
    page.evaluate("htmx.trigger(document.body, 'refresh')")


def link(response, words):
    return html.unescape(re.search(rf'href="([^"]*)">{words}', response.html)[1])


def upload(staff, text, **fields):
    return staff.post(
        "memory/imports/", file=SimpleUploadedFile("old.csv", text.encode()), **fields
    )


def crawl(person):
    """Each address, and once each for a route with a set of query parameters."""
    todo, seen, pages = [person.url("queue/")], set(), {}
    while todo:
        url = todo.pop()
        parts = urlsplit(url)
        kind = (parts.path, re.sub(r"=[^&]*", "", parts.query))
        if kind in seen or parts.netloc or not url.startswith("/t/"):
            continue
        seen.add(kind)
        response = person.http.get(url, follow=True)
        assert response.status_code < 500, url
        pages[url] = response.getvalue().decode()
        links = re.findall(r'(?:href|hx-get)="([^"#]+)', pages[url])
        todo += [urljoin(url, html.unescape(link)) for link in links]
    return pages


def refused(form, **typed):
    page = form.send(expect=409, **typed)
    assert STALE in page.words
    return page
