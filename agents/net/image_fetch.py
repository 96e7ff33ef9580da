"""One bounded GET of a URL that an attacker chose.

It uses `http.client`, which has no cookie jar, credentials, proxy or decompression to turn off.
"""

import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPResponse

import httpx

from agents import limits
from agents.errors import Forbidden, Invalid, Problem, TooLarge
from agents.net.connection import DeadlineConnection

AddressRule = Callable[[str], str | None]  # why an IP address is refused, or None

_PORTS = {"http": 80, "https": 443}
_REDIRECTS = {301, 302, 303, 307, 308}
_HEADERS = {
    "Accept": "image/png, image/jpeg, image/gif, image/webp",
    "Accept-Encoding": "identity",
    "Connection": "close",
    "User-Agent": "Pratique image proxy",
}


class Unavailable(Problem):
    """The image's server failed. The detail never quotes that server, whose words are untrusted."""

    status = 502
    code = "image_unavailable"


def parse_url(url: str, *, base: httpx.URL | None = None) -> httpx.URL:
    if len(url) > limits.URI_CHARS:
        raise TooLarge(f"The image's URL is longer than {limits.URI_CHARS:,} characters.")
    try:
        parsed = base.join(url) if base else httpx.URL(url)
    except (httpx.InvalidURL, ValueError):
        raise Invalid("The image's URL is malformed.") from None
    if parsed.scheme not in _PORTS or not parsed.raw_host:
        raise Invalid("Only an http or https URL with a host can be loaded.")
    if parsed.userinfo:
        raise Invalid("A URL that holds a user name or password is not loaded.")
    if parsed.port is not None and not 0 < parsed.port < 65536:
        raise Invalid("The image's URL has a port outside 1 to 65535.")
    return parsed


def fetch(url: str, *, rule: AddressRule) -> bytes:
    """Return the body at `url`. `rule` checks the addresses of its host and of each redirect."""
    connection = DeadlineConnection(limits.IMAGE_SECONDS, screen=partial(_require_public, rule))
    target = parse_url(url)
    try:
        for _ in range(limits.IMAGE_REDIRECTS + 1):
            with _get(target, connection) as response:
                location = response.getheader("Location")
                if response.status not in _REDIRECTS or not location:
                    return _body(response)
            target = parse_url(location, base=target)
    except TimeoutError:
        raise Unavailable(
            f"The image did not arrive within {limits.IMAGE_SECONDS} seconds.", code="image_timeout"
        ) from None
    except (socket.gaierror, UnicodeError):
        raise Unavailable("The image's host name does not resolve.") from None
    except ssl.SSLError:
        raise Unavailable("The image's server has no valid TLS certificate or set-up.") from None
    except OSError:
        raise Unavailable("The image's server refused or dropped the connection.") from None
    except (HTTPException, ValueError):
        raise Unavailable("The image's server sent a broken answer.") from None
    raise Unavailable(f"The image is behind more than {limits.IMAGE_REDIRECTS} redirects.")


def _require_public(rule: AddressRule, addresses: list[str]) -> list[str]:
    for address in addresses:
        if why := rule(address):
            raise Forbidden(
                f"The image was not loaded: its address is not public ({why}).",
                code="address_refused",
            )
    return addresses


@contextmanager
def _get(url: httpx.URL, connection: DeadlineConnection) -> Iterator[HTTPResponse]:
    host, port = url.raw_host.decode("ascii"), url.port or _PORTS[url.scheme]
    try:
        with connection:
            client = HTTPConnection(host, port)
            client.sock = connection.connect(host, port, tls=url.scheme == "https")
            headers = {"Host": url.netloc.decode("ascii"), **_HEADERS}
            client.request("GET", url.raw_path.decode("ascii"), headers=headers)
            yield connection.enter_context(client.getresponse())
    finally:
        if connection.expired:  # the cut-off can look like any error, or like the end of the body
            raise TimeoutError


def _body(response: HTTPResponse) -> bytes:
    if response.status != 200:
        raise Unavailable(f"The image's server answered with status {response.status}.")
    if response.getheader("Content-Encoding", "identity").lower() != "identity":
        raise Unavailable("The image's server compressed its answer, which is not unpacked.")
    too_large = TooLarge(f"The image is larger than {limits.IMAGE_BYTES:,} bytes.")
    if (response.length or 0) > limits.IMAGE_BYTES:
        raise too_large
    # Not `read(n)`: given a negative chunk length, that reads without limit.
    body = bytearray(limits.IMAGE_BYTES + 1)
    size = response.readinto(body)
    if size > limits.IMAGE_BYTES:
        raise too_large
    if response.length:
        raise Unavailable("The image's server stopped before the end of the image.")
    return bytes(body[:size])
