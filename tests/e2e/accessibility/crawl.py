"""Follows the console's links as one login, and compares what it reached with the URL map."""

from collections import Counter, deque
from dataclasses import dataclass, field
from html.parser import HTMLParser
from urllib.parse import parse_qs, urldefrag, urljoin, urlsplit

from django.urls import URLResolver, resolve

from console.pages import urls
from console.signin import pages

SAMPLES = 4  # of one route with one set of query fields: other rows may offer other links
CHOICES = ("group", "kind")  # parts of a path that choose between different pages
# Refusals that staff are meant to meet: a user's own call, and a user's own text.
PRIVATE = ("Reviewers neither read nor decide it.", "Only security staff can read it.")
# Routes that answer a GET and that the crawl cannot open as a page.
UNCHECKED = {
    "": "a redirect",
    "t/<slug:tenant>/": "a redirect",
    "t/<slug:tenant>/counts": "a fragment of every page",
    "t/<slug:tenant>/queue/<id>/watch": "a fragment of a call's page",
    "t/<slug:tenant>/incidents/<id>/progress": "a fragment of a case's page",
    "t/<slug:tenant>/queue/images/<token>": "shown only after a click that fetches an image",
    "accounts/sso/login/": "needs an identity provider",
    "accounts/sso/callback/": "needs an identity provider",
    "accounts/security/recovery-codes/download/": "a file",
    "accounts/security/webauthn/": "a redirect",
    "accounts/security/webauthn/login/": "called by the sign-in page's script",
    "accounts/security/webauthn/reauthenticate/": "needs a passkey",
    "accounts/security/webauthn/keys/<int:pk>/remove/": "needs a passkey",
    "accounts/security/webauthn/keys/<int:pk>/edit/": "needs a passkey",
}


@dataclass
class Crawl:
    pages: dict = field(default_factory=dict)  # by kind of page: (size, path) of the fullest one
    routes: set = field(default_factory=set)
    cookies: list = field(default_factory=list)  # what a browser needs to see the same pages
    broken: list = field(default_factory=list)


class Links(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.found = []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        if tag == "a" and (href := dict(attrs).get("href")):
            self.found.append(href)


def crawl(client, starts):
    found, taken, seen = Crawl(), Counter(), set(starts)
    waiting = deque((path, "the start") for path in starts)
    while waiting:
        path, referrer = waiting.popleft()
        parts = urlsplit(path)
        match = resolve(parts.path)
        kind = (match.route, *(match.kwargs[name] for name in CHOICES if name in match.kwargs))
        sample = (kind, *sorted(parse_qs(parts.query)))
        taken[sample] += 1
        if taken[sample] > SAMPLES:
            continue
        response = client.get(path)
        if not response.is_redirect:
            found.routes.add(match.route)
        if response.is_error and not any(each in response.text for each in PRIVATE):
            found.broken.append(f"{referrer} links to {path}, which is a {response.status_code}")
        elif response.is_success and response.headers["content-type"].startswith("text/html"):
            found.pages[kind] = max(found.pages.get(kind, (0, "")), (len(response.text), path))
            for href in Links(response.text).found:
                link = urldefrag(urljoin(path, href)).url
                if link.startswith("/") and not link.startswith("//") and link not in seen:
                    seen.add(link)
                    waiting.append((link, path))
    found.cookies = list(client.cookies.items())
    return found


def missed(client, reached):
    """The console's routes that were not reached, other than those that take no GET."""
    for route in _routes([*pages.urlpatterns, *urls.urlpatterns]):
        if route not in reached and route not in UNCHECKED:
            filled = route.replace("<slug:tenant>", "demo")
            if client.get("/" + filled.replace("<", "").replace(">", "")).status_code != 405:
                yield route


def _routes(patterns, prefix=""):
    for each in patterns:
        route = prefix + str(each.pattern).removeprefix("^")
        if isinstance(each, URLResolver):
            yield from _routes(each.url_patterns, route)
        else:
            yield route
