import pytest

from agents.calls.groups import save_group


@pytest.fixture
def fay(acme):
    return acme.key("reviewer", "Fay")


@pytest.fixture
def finance(acme, fay):
    """Fay alone decides `send_email`."""
    members = [fay.actor.id]
    return save_group(actor=acme.operator, name="Finance", members=members, tools=["send_email"])
