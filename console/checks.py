"""System checks: settings that parse, but are unsafe or cannot work together."""

import os
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError

from console.celery import app
from console.environment import LOOPBACK
from console.monitoring.health import reach_broker
from console.serving import database, install, pooler

_CELERY_OVERRIDES = (
    "CELERY_BROKER_URL",
    "CELERY_BROKER_READ_URL",
    "CELERY_BROKER_WRITE_URL",
    "CELERY_RESULT_BACKEND",
)
# PostgreSQL's settings that a session cannot change, and what it costs to have each off.
_SERVER_SETTINGS = {
    "fsync": "a power cut can lose the record that a call was sent",
    "autovacuum": "decisions get slower as the tables grow",
}


def services(**_: Any) -> list[checks.CheckMessage]:
    """Check the database and the broker by connecting. An outage is only a warning."""
    return [*_database_findings(), *_broker_findings()]


def deployment(**_: Any) -> Iterator[checks.CheckMessage]:
    """Warn of a plain HTTP address. Django's own warnings name settings that derive from it."""
    if not settings.SESSION_COOKIE_SECURE:
        yield checks.Warning(
            "PRATIQUE_URL is not an https address, so cookies are not secure and HSTS is off.",
            hint="Set it to the TLS proxy's address. That also ends Django's warnings about those.",
            id="pratique.W002",
        )


def configuration(**_: Any) -> Iterator[checks.CheckMessage]:
    """Check the settings, without connecting to anything. Every command runs this first."""
    if len(settings.SECRET_KEY) < 32:
        yield checks.Error(
            "The secret key is shorter than 32 characters.",
            hint="Unset PRATIQUE_SECRET_KEY to have one made, or use: openssl rand -hex 32",
            id="pratique.E001",
        )
    secret = settings.HOME / "secret"
    if secret.exists() and secret.stat().st_mode & 0o077:
        yield checks.Error(
            "Other users of this machine have access to the secret key.",
            hint=f"Run: chmod 600 {secret}",
            id="pratique.E002",
        )
    for name in filter(os.environ.get, _CELERY_OVERRIDES):
        yield checks.Error(
            f"{name} is set, and Celery would obey it in place of Pratique's own settings.",
            hint="Unset it. REDIS_URL chooses the broker.",
            id="pratique.E003",
        )
    try:
        with app.connection_for_write() as broker:
            broker.get_transport_cls()  # imports it, and connects to nothing
    except Exception as error:  # noqa: BLE001 - kombu fails in several ways without its packages
        yield checks.Error(
            f"The task broker cannot be loaded: {error}.",
            hint="Check REDIS_URL, and install Pratique again with all of its dependencies.",
            id="pratique.E006",
        )
    if 0 < len(settings.METRICS_TOKEN) < 16:
        yield checks.Error(
            "PRATIQUE_METRICS_TOKEN is shorter than 16 characters.",
            hint="Make one with: openssl rand -hex 32",
            id="pratique.E005",
        )
    url = urlsplit(settings.PUBLIC_URL)
    if url.scheme == "http" and url.hostname not in LOOPBACK:
        yield checks.Warning(
            f"Keys and passwords travel unencrypted to {settings.PUBLIC_URL}.",
            hint="Put a TLS proxy in front, and set PRATIQUE_URL to its https address.",
            id="pratique.W001",
        )


def _database_findings() -> Iterator[checks.CheckMessage]:
    try:
        pooler.require_session_mode()
        install.verify()
        database.require_writable()
        for name, cost in _SERVER_SETTINGS.items():
            if database.server_setting(name) == "off":
                yield checks.Warning(f"PostgreSQL has {name} off, so {cost}.", id="pratique.W003")
    except ImproperlyConfigured as error:
        yield checks.Error(str(error), id="pratique.E007")
    except DatabaseError as error:
        yield checks.Warning(database.explain(error), id="pratique.W004")


def _broker_findings() -> Iterator[checks.CheckMessage]:
    try:
        reach_broker()
    except Exception as error:  # noqa: BLE001 - whatever went wrong, no task can be sent
        yield checks.Warning(
            f"The task broker cannot be reached: {error}",
            hint="No approved call is sent until it can. Check REDIS_URL.",
            id="pratique.W005",
        )
