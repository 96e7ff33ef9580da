import pytest

pytest_plugins = ["tests.support.plugin"]


@pytest.fixture
def acme(db):
    """A tenant with labelled tools, and a key for each role."""
    from tests.support.cast import Cast

    return Cast("acme")


@pytest.fixture
def rival(db):
    from tests.support.cast import Cast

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
def fresh(acme):
    """Start a new run that can use memory."""
    from functools import partial

    from tests.memory.cast import session

    return partial(session, acme.agent)
