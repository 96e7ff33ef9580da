"""Reading settings from the environment. A bad value stops start-up and names its variable."""

import json
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured
from django.utils.crypto import salted_hmac

LOOPBACK = ("127.0.0.1", "localhost", "::1")
OLDEST_SQLITE = (3, 35)  # the first with RETURNING
# Django would take these from the query of DATABASE_URL. Each changes how transactions behave.
_FIXED_OPTIONS = {
    *("atomic_requests", "autocommit", "isolation_level", "pool", "server_side_binding"),
    *("init_command", "transaction_mode"),
}


def text(name: str, default: str = "") -> str:
    """Return the variable `name`, or the content of the file that `name`_FILE points to."""
    if not (path := os.environ.get(f"{name}_FILE")):
        return os.environ.get(name, "").strip() or default
    if os.environ.get(name):
        raise ImproperlyConfigured(f"Set {name} or {name}_FILE, not both.")
    try:
        value = Path(path).read_text("utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        raise ImproperlyConfigured(f"{name}_FILE cannot be read: {error}") from None
    if not value:
        raise ImproperlyConfigured(f"{name}_FILE names an empty file: {path}")
    return value


def words(name: str) -> list[str]:
    return text(name).replace(",", " ").split()


def seconds(name: str, default: float) -> float:
    value = text(name, str(default))
    with suppress(ValueError):
        if 0 < float(value) <= 86400:
            return float(value)
    raise ImproperlyConfigured(f"{name} must be above 0 and at most 86400 seconds, not {value!r}.")


def number(name: str, default: int, most: int) -> int:
    value = text(name, str(default))
    with suppress(ValueError):
        if 1 <= int(value) <= most:
            return int(value)
    raise ImproperlyConfigured(f"{name} must be a whole number from 1 to {most}, not {value!r}.")


def choice(name: str, default: str, *others: str) -> str:
    value = text(name, default).lower()
    if value not in (default, *others):
        raise ImproperlyConfigured(f"{name} must be one of {', '.join((default, *others))}.")
    return value


def home() -> Path:
    path = Path(text("PRATIQUE_HOME", "~/.local/share/pratique")).expanduser().resolve()
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"PRATIQUE_HOME cannot be used: {error}") from None
    if not os.access(path, os.W_OK):
        raise ImproperlyConfigured(f"PRATIQUE_HOME is not writable: {path}")
    return path


def secret_key(path: Path) -> str:
    if given := text("PRATIQUE_SECRET_KEY"):
        return given
    if not path.exists():
        # Written whole with mode 0600, then linked: of processes that start at once, one wins.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(secrets.token_urlsafe(48))
            draft.flush()
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                os.link(draft.name, path)
    return path.read_text().strip()


def fingerprint(key: str | bytes) -> str:
    """Identify a key without revealing it. Backups store the result, so the formula must stay."""
    return salted_hmac("pratique.backup.key", "", key, algorithm="sha256").hexdigest()[:32]


def public_url(last_served: Path) -> str:
    """Return PRATIQUE_URL, or else the address where `pratique serve` last listened."""
    default = last_served.read_text().strip() if last_served.exists() else ""
    url = text("PRATIQUE_URL", default or "http://127.0.0.1:8000").lower().rstrip("/")
    with suppress(ValueError):
        parts = urlsplit(url)
        bare = url == f"{parts.scheme}://{parts.netloc}" and "@" not in url
        if bare and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            # Browsers leave the default port out of the Origin header.
            return url.removesuffix(":443" if parts.scheme == "https" else ":80")
    raise ImproperlyConfigured(
        "PRATIQUE_URL must be a scheme and a host with no path, like https://pratique.example.com"
    )


def database(sqlite_file: Path) -> dict[str, Any]:
    url = text("DATABASE_URL")
    config: dict[str, Any] = {"ENGINE": "django.db.backends.sqlite3", "NAME": str(sqlite_file)}
    if url:
        try:
            if urlsplit(url).scheme not in ("postgres", "postgresql", "sqlite"):
                raise ValueError
            config = environ.Env.db_url_config(url)
        except ValueError:  # The URL holds a password, so the message does not repeat it.
            raise ImproperlyConfigured(
                "DATABASE_URL must look like postgresql://USER:PASSWORD@HOST:PORT/NAME, "
                "with special characters percent-encoded."
            ) from None
    if fixed := _FIXED_OPTIONS.intersection(map(str.lower, parse_qs(urlsplit(url).query))):
        raise ImproperlyConfigured(
            f"Remove {min(fixed)} from DATABASE_URL. Pratique's guarantees depend on its own value."
        )
    options: dict[str, Any] = {"connect_timeout": 5}
    if config["ENGINE"].endswith("sqlite3"):
        _check_sqlite(config["NAME"])
        config["ENGINE"] = "agents.db.sqlite3"
        options = {
            # IMMEDIATE takes the write lock at BEGIN, so a transaction waits and never fails
            # halfway. FULL makes `dispatched` survive a power cut.
            "transaction_mode": "IMMEDIATE",
            "timeout": 20,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; "
            "PRAGMA secure_delete=ON",  # erased text is overwritten in the file
        }
    config["OPTIONS"] = options | config.get("OPTIONS", {})
    return {"CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True} | config


def _check_sqlite(path: str) -> None:
    import sqlite3  # only here: a Python built without it can still use PostgreSQL

    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise ImproperlyConfigured(
            f"This Python has SQLite {sqlite3.sqlite_version}, and Pratique needs "
            f"{OLDEST_SQLITE[0]}.{OLDEST_SQLITE[1]} or later. Upgrade it, or set DATABASE_URL to "
            "use PostgreSQL."
        )
    if path == ":memory:":
        raise ImproperlyConfigured("DATABASE_URL names no file, so nothing would be kept.")


def oidc_apps() -> list[dict[str, Any]]:
    """Return allauth's settings for the identity provider, if there is one."""
    issuer = text("PRATIQUE_OIDC_ISSUER").rstrip("/")
    others = [f"PRATIQUE_OIDC_{part}" for part in ("CLIENT_ID", "CLIENT_SECRET", "ROLES")]
    missing = [name for name in ("PRATIQUE_OIDC_ISSUER", *others) if not text(name)]
    if len(missing) > len(others):
        return []
    if missing:
        raise ImproperlyConfigured(f"Single sign-on also needs {', '.join(missing)}.")
    if not _is_protected(issuer):  # TLS is what vouches for an ID token
        raise ImproperlyConfigured("PRATIQUE_OIDC_ISSUER must be an https address.")
    scopes = words("PRATIQUE_OIDC_SCOPES") or ["profile", "email"]
    app = {
        "provider_id": "sso",
        "name": text("PRATIQUE_OIDC_NAME", "single sign-on"),
        "client_id": text("PRATIQUE_OIDC_CLIENT_ID"),
        "secret": text("PRATIQUE_OIDC_CLIENT_SECRET"),
        "settings": {
            "server_url": issuer,
            "scope": sorted({"openid", *scopes}),
            "oauth_pkce_enabled": True,
        },
    }
    return [app]


def _is_protected(url: str) -> bool:
    with suppress(ValueError):
        parts = urlsplit(url)
        return parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in LOOPBACK)
    return False


def oidc_roles() -> dict[str, dict[str, list[str]]]:
    """Return the provider's groups that hold each role, by tenant and role."""
    with suppress(ValueError, AttributeError):
        tenants: dict[str, dict[str, list[str]]] = json.loads(text("PRATIQUE_OIDC_ROLES", "{}"))
        if all(
            role in ("reviewer", "admin", "security")
            and isinstance(groups, list)
            and all(isinstance(group, str) and group for group in groups)
            for roles in tenants.values()
            for role, groups in roles.items()
        ):
            return tenants
    raise ImproperlyConfigured(
        'PRATIQUE_OIDC_ROLES must be JSON like {"TENANT": {"ROLE": ["GROUP"]}}, '
        "where ROLE is reviewer, admin or security."
    )


def redis_url() -> str:
    url = text("REDIS_URL")
    if url and not url.startswith(("redis://", "rediss://")):
        raise ImproperlyConfigured("REDIS_URL must look like redis://HOST:PORT/0 (or rediss://).")
    return url


def redis_prefix(digest_key: str, database_name: str) -> str:
    """Return the prefix of this install's Redis keys, so that installs can share a server.

    The digest key tells installs apart. The database's name tells an install from a restored copy.
    """
    return f"pratique:{fingerprint(f'{digest_key} {database_name}')[:12]}:"
