"""Signed-in people for in-process page tests, and a browser on the same database."""

import pytest

from tests.console.pages.people import Visitor


@pytest.fixture
def sign_in(acme):
    """`sign_in("admin")` is a new person with that role in acme; with none named, all three."""

    def sign_in(*roles, name=None, cast=acme):
        return Visitor(cast, roles or ("reviewer", "admin", "security"), name)

    return sign_in


@pytest.fixture
def staff(sign_in):
    return sign_in(name="Sam")


@pytest.fixture
def browse(live_server, staff, page):
    """`browse("queue/")` opens acme's page in Chromium as `staff`. A script or CSP error fails."""
    errors = []
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
    session = staff.http.cookies["sessionid"].value
    page.context.add_cookies([{"name": "sessionid", "value": session, "url": live_server.url}])

    def browse(path):
        response = page.goto(live_server.url + staff.url(path))
        assert response.ok, (path, response.status)
        return page

    yield browse
    page.close()
    assert not errors
