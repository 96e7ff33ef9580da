"""System checks: settings that parse, but are unsafe or cannot work together."""

import os
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core import checks

from console.environment import LOOPBACK


def configuration(**_: Any) -> list[checks.CheckMessage]:
    return list(_findings())


def deployment(**_: Any) -> list[checks.CheckMessage]:
    """Django's own warnings name settings that follow from the address."""
    if settings.SESSION_COOKIE_SECURE:
        return []
    return [
        checks.Warning(
            "PRATIQUE_URL is not an https address, so cookies are not secure and HSTS is off.",
            hint="Set it to the TLS proxy's address. That also ends Django's warnings about those.",
            id="pratique.W002",
        )
    ]


def _findings() -> Iterator[checks.CheckMessage]:
    if len(settings.SECRET_KEY) < 32:
        yield checks.Error(
            "The secret key is shorter than 32 characters.",
            hint="Unset PRATIQUE_SECRET_KEY to have one made, or use: openssl rand -hex 32",
            id="pratique.E001",
        )
    if settings.SECRET_KEY_FALLBACKS and settings.DIGEST_KEY == settings.SECRET_KEY:
        yield checks.Error(
            "Stored digests would no longer match: standing quarantines and the audit chain.",
            hint="Set PRATIQUE_DIGEST_KEY to the install's first secret, and keep it.",
            id="pratique.E004",
        )
    secret = settings.HOME / "secret"
    if secret.exists() and secret.stat().st_mode & 0o077:
        yield checks.Error(
            "Other users of this machine have access to the secret key.",
            hint=f"Run: chmod 600 {secret}",
            id="pratique.E002",
        )
    if os.environ.get("CELERY_BROKER_URL"):
        yield checks.Error(
            "CELERY_BROKER_URL is set, and would send Pratique's tasks to that broker.",
            hint="Unset it. REDIS_URL chooses the broker.",
            id="pratique.E003",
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
