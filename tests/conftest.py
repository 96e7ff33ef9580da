from functools import partial

import pytest
from django.db import connection

from tests.memory.cast import session
from tests.support.approvers import User
from tests.support.cast import Cast
from tests.support.people import Visitor
from tests.support.services import Redis
from tests.support.stack import Stack

pytest_plugins = ["tests.support.plugin"]


@pytest.fixture(scope="session")
def django_db_setup(tmp_path_factory, _template):
    """In place of pytest-django's, which would migrate again: this process uses a copy."""
    copy = Stack(tmp_path_factory.mktemp("database"), template=_template)
    with copy.cleanup:
        connection.settings_dict["NAME"] = copy.database or str(copy.home / "pratique.sqlite3")
        yield
        connection.close()


@pytest.fixture
def acme(db):
    """A tenant with labelled tools, and a key for each role."""
    return Cast("acme")


@pytest.fixture
def rival(db):
    return Cast("acme-corp")


@pytest.fixture
def tenant(acme):
    return acme.tenant


@pytest.fixture
def agent(acme):
    return acme.agent.actor


@pytest.fixture
def reviewer(acme):
    return acme.reviewer.actor


@pytest.fixture
def admin(acme):
    return acme.admin.actor


@pytest.fixture
def run(acme):
    return acme.agent.run()


@pytest.fixture
def tainted(acme):
    """A run that has read an outsider's mail."""
    run = acme.agent.run()
    run.read()
    return run


@pytest.fixture
def queued(tainted):
    """A tainted run's mail, waiting for review."""
    return tainted.send()


@pytest.fixture
def approved(acme, queued):
    return acme.reviewer.approve(queued)


@pytest.fixture
def user(acme):
    """The user of `tainted`, who decides their own mail. Ask for this before `queued`."""
    acme.label("send_email", approver="user")
    return User(acme.app)


@pytest.fixture
def fresh(acme):
    """Start a new run that can use memory."""
    return partial(session, acme.agent)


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


@pytest.fixture
def broker(tmp_path):
    server = Redis(tmp_path)
    yield server
    server.process.kill()
