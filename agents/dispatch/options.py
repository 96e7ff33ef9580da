"""The options of each kind of connector, and their validation. Secrets are kept apart."""

import ipaddress
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from email.utils import parseaddr
from typing import Any, Self

import httpx

from agents import limits
from agents.errors import FieldError
from agents.gate.addresses import is_address

PORTS = {"starttls": 587, "tls": 465, "none": 25}  # each kind of security, and its usual port
_HOST = re.compile(r"(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?", re.ASCII)


class OptionError(FieldError):
    code = "invalid_connector"


@dataclass(frozen=True)
class SmtpOptions:
    host: str
    port: int
    security: str
    sender: str  # an address, or `Name <address>`
    username: str
    timeout_seconds: int

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        _refuse_unknown(cls, given)
        host = _text(given, "host", required=True)
        if not _is_host(host):
            raise OptionError("host", "must be an ASCII host name or an IP address, with no port.")
        security = _text(given, "security").lower() or "starttls"
        if security not in PORTS:
            raise OptionError("security", f"must be one of {', '.join(PORTS)}.")
        sender = _text(given, "sender", required=True)
        address = parseaddr(sender)[1]
        if not is_address(address) or not (sender == address or sender.endswith(f"<{address}>")):
            raise OptionError("sender", "must be like bot@example.com or Bot <bot@example.com>.")
        username = _text(given, "username")
        if not username.isascii():
            raise OptionError("username", "must be ASCII.")
        if username and security == "none" and not _is_loopback(host):
            raise OptionError("security", "must be starttls or tls, to protect the password.")
        port = _number(given, "port", default=PORTS[security], most=65535)
        return cls(host, port, security, sender, username, _timeout(given))


@dataclass(frozen=True)
class WebhookOptions:
    url: str
    status_url: str  # where to ask what became of a call; may be empty
    timeout_seconds: int

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        _refuse_unknown(cls, given)
        return cls(_url(given, "url", required=True), _url(given, "status_url"), _timeout(given))


def _refuse_unknown(kind: type[SmtpOptions | WebhookOptions], given: Mapping[str, Any]) -> None:
    known = [field.name for field in fields(kind)]
    for name in given:
        if name not in known:
            raise OptionError(name, f"no such option. This kind takes {', '.join(known)}.")


def _text(given: Mapping[str, Any], name: str, *, required: bool = False) -> str:
    value = "" if given.get(name) is None else given[name]
    if not isinstance(value, str) or not value.strip().isprintable():
        raise OptionError(name, "must be one line of text.")
    if len(value) > limits.URI_CHARS:
        raise OptionError(name, f"must be at most {limits.URI_CHARS} characters.")
    if required and not value.strip():
        raise OptionError(name, "is required.")
    return value.strip()


def _number(given: Mapping[str, Any], name: str, *, default: int, most: int) -> int:
    value = given.get(name)
    if value in (None, ""):
        return default
    if not re.fullmatch(r"[0-9]{1,5}", str(value)) or not 1 <= int(str(value)) <= most:
        raise OptionError(name, f"must be a whole number from 1 to {most}.")
    return int(str(value))


def _timeout(given: Mapping[str, Any]) -> int:
    return _number(
        given, "timeout_seconds", default=limits.SEND_SECONDS, most=limits.MAX_SEND_SECONDS
    )


def _url(given: Mapping[str, Any], name: str, *, required: bool = False) -> str:
    if not (text := _text(given, name, required=required)):
        return ""
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(text)
        if url.userinfo:
            raise OptionError(name, "may not hold a user name or password. Requests are signed.")
        port_fits = url.port is None or 0 < url.port < 65536
        if url.scheme in ("http", "https") and _is_host(url.raw_host.decode()) and port_fits:
            return text
    raise OptionError(name, "must be a URL like https://hooks.example.com/pratique.")


def _is_host(host: str) -> bool:
    with suppress(ValueError):
        return bool(ipaddress.ip_address(host))
    return bool(_HOST.fullmatch(host))


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"
