"""Seeded tenants that a module's tests share, and no way out to the network."""

import socket

import pytest

from tests.contract.sending import undone
from tests.contract.world import World


@pytest.fixture(scope="module")
def _shared_transaction(django_db_setup, django_db_blocker):
    """Nothing commits, so no worker is woken and no call is dispatched."""
    with django_db_blocker.unblock(), undone():
        yield


@pytest.fixture(scope="module")
def world(_shared_transaction):
    return World("acme")


@pytest.fixture(scope="module")
def rival_world(_shared_transaction):
    return World("acme-corp")


@pytest.fixture(autouse=True)
def _no_network(monkeypatch):
    """Generated input must not make the product connect anywhere, or even look up a name."""

    def refuse(*_, **__):
        raise OSError("These tests have no network.")

    for name in ("connect", "connect_ex", "sendto"):
        monkeypatch.setattr(socket.socket, name, refuse)
    for name in ("getaddrinfo", "gethostbyname", "gethostbyaddr"):
        monkeypatch.setattr(socket, name, refuse)
