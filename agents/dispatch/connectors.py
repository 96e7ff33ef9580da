"""Connectors: the mail servers and webhooks that the worker may use."""

import base64
import json
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import httpx
from django.db import transaction

from agents import audit, encryption, limits
from agents.actors import Actor
from agents.db import locks
from agents.dispatch.options import OptionError, SmtpOptions, WebhookOptions
from agents.errors import Conflict, NotFound
from agents.gate.fields import NAME, NAME_RULE
from agents.models import Connector, Role

Kind = Connector.Kind
_LOGIN = ("host", "port", "security", "username")  # these decide who is given the password
_URLS = ("url", "status_url")  # the path of one, such as Slack's, may be its credential


@transaction.atomic
def save_connector(
    *, actor: Actor, name: str, kind: str, options: Mapping[str, Any], secret: str = ""
) -> Connector:
    """Create the connector `name`, or replace its options. An empty `secret` keeps the old.

    The secret is an SMTP password or a webhook's signing secret (see `new_webhook_secret`).
    A refusal is an `OptionError`, whose `field` names what is wrong.
    """
    actor.require(Role.ADMIN)
    if not NAME.fullmatch(name):
        raise OptionError("name", f"must be {NAME_RULE}.")
    if kind not in Kind.values:
        raise OptionError("kind", f"must be {' or '.join(Kind.values)}.")
    checked = asdict((SmtpOptions if kind == Kind.SMTP else WebhookOptions).parse(options))

    locks.exclusive(f"connectors:{actor.tenant_id}")
    connector, created = Connector.objects.get_or_create(
        tenant_id=actor.tenant_id, name=name, defaults={"kind": kind}
    )
    if connector.kind != kind:
        raise OptionError("kind", f"{name} is already a connector of the kind {connector.kind}.")
    before = editable_options(connector)
    changed = [key for key, value in checked.items() if before.get(key) != value]
    if kind == Kind.WEBHOOK:
        kept = _signing_secret(secret or ("" if created else secret_of(connector)))
    elif checked["username"]:
        # Otherwise an admin could have the stored password sent to a server of their own.
        same_login = not set(changed).intersection(_LOGIN)
        kept = _password(secret or (secret_of(connector) if same_login else ""))
    elif secret:
        raise OptionError("username", "is required with a password.")
    else:
        kept = ""
    connector.options = (
        _with_encrypted_urls(checked, connector) if kind == Kind.WEBHOOK else checked
    )
    connector.sealed_secret = kept and encryption.encrypt(kept, owner=connector.id)
    connector.save()
    audit.record(
        actor,
        "connector.created" if created else "connector.changed",
        connector.id,
        name=name,
        kind=kind,
        changed=changed + (["secret"] if secret else []),
    )
    return connector


@transaction.atomic
def delete_connector(*, actor: Actor, connector: Connector) -> None:
    """Delete a connector. Calls of a tool that still names it then fail without effect."""
    actor.require(Role.ADMIN)
    locks.exclusive(f"connectors:{actor.tenant_id}")
    if not Connector.objects.filter(tenant_id=actor.tenant_id, id=connector.id).delete()[0]:
        raise NotFound("No such connector.")
    audit.record(actor, "connector.deleted", connector.id, name=connector.name)


def find_connector(tenant_id: str, name: str, *, kind: str = "") -> Connector:
    rows = Connector.objects.filter(tenant_id=tenant_id, name=name)
    if not NAME.fullmatch(name) or not (connector := rows.first()):
        raise NotFound(f"There is no connector named {name!r}.", code="no_connector")
    if kind and connector.kind != kind:
        raise Conflict(
            f"The connector {name} is of the kind {connector.kind}, not {kind}.",
            code="wrong_connector",
        )
    return connector


def new_webhook_secret() -> str:
    """Return a signing secret. Show it to the admin once, to give to the receiver."""
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def secret_of(connector: Connector) -> str:
    """Decrypt the secret, to sign or log in with. No page, answer or log may carry it."""
    return connector.sealed_secret and _decrypted(connector.sealed_secret, connector)


def options_of(connector: Connector) -> dict[str, Any]:
    """Return the options with a webhook's URLs decrypted. The row shows only their origins."""
    options = dict(connector.options)
    if sealed := options.pop("sealed_urls", ""):
        options |= json.loads(_decrypted(sealed, connector))
    return options


def editable_options(connector: Connector) -> dict[str, Any]:
    """Return the options for a form. URLs that cannot be decrypted must be entered again."""
    try:
        return options_of(connector)
    except Conflict:
        return {"timeout_seconds": connector.options["timeout_seconds"]}


def _with_encrypted_urls(options: dict[str, Any], connector: Connector) -> dict[str, Any]:
    urls = {name: options[name] for name in _URLS}
    parts = {name: httpx.URL(url) for name, url in urls.items() if url}
    origins = {name: f"{each.scheme}://{each.netloc.decode()}" for name, each in parts.items()}
    encrypted = encryption.encrypt(json.dumps(urls), owner=connector.id)
    return options | origins | {"sealed_urls": encrypted}


def _decrypted(sealed: str, connector: Connector) -> str:
    secret = encryption.decrypt(sealed, owner=connector.id)
    if secret is None:
        raise Conflict(
            f"The secret of the connector {connector.name} was stored under another install "
            "secret. An admin must enter it again.",
            code="secret_unreadable",
        )
    return secret


def _signing_secret(secret: str) -> str:
    with suppress(ValueError):
        encoded = secret.removeprefix("whsec_")
        if 24 <= len(base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)) <= 64:
            return secret
    raise OptionError("secret", "must be whsec_ and then 24 to 64 random bytes in base64.")


def _password(secret: str) -> str:
    if not secret:
        raise OptionError(
            "secret", "a password is required with a username, and again if the server changes."
        )
    if not (secret.isascii() and secret.isprintable() and len(secret) <= limits.SECRET_CHARS):
        raise OptionError(
            "secret", f"must be one line of up to {limits.SECRET_CHARS} ASCII characters."
        )
    return secret
