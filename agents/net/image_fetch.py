"""One bounded GET of a URL that an attacker chose.

`http.client` on a socket opened here has no cookie jar, credentials, proxy or decompression to
turn off, and leaves no second name lookup between checking an address and connecting to it.
"""

import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse

import httpx

from agents import limits
from agents.errors import Forbidden, Invalid, Problem, TooLarge

AddressRule = Callable[[str], str | None]

_PORTS = {"http": 80, "https": 443}
_REDIRECTS = {301, 302, 303, 307, 308}
_HEADERS = {
    "Accept": "image/png, image/jpeg, image/gif, image/webp",
    "Accept-Encoding": "identity",
    "Connection": "close",
    "User-Agent": "Pratique image proxy",
}


class Unavailable(Problem):
    """The other server failed. The detail never quotes it: its words are untrusted too."""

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
    deadline = time.monotonic() + limits.IMAGE_SECONDS
    target = parse_url(url)
    try:
        for _ in range(limits.IMAGE_REDIRECTS + 1):
            with _get(target, rule, deadline) as response:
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


@contextmanager
def _get(url: httpx.URL, rule: AddressRule, deadline: float) -> Iterator[HTTPResponse]:
    host, port = url.raw_host.decode("ascii"), url.port or _PORTS[url.scheme]
    with ExitStack() as stack:
        stream = stack.enter_context(_connect(host, port, rule, deadline))
        stack.enter_context(_cut_off(stream, deadline))
        if url.scheme == "https":
            tls = ssl.create_default_context()
            stream = stack.enter_context(tls.wrap_socket(stream, server_hostname=host))
        connection = HTTPConnection(host, port)
        connection.sock = stream
        headers = {"Host": url.netloc.decode("ascii"), **_HEADERS}
        connection.request("GET", url.raw_path.decode("ascii"), headers=headers)
        yield stack.enter_context(connection.getresponse())


def _connect(host: str, port: int, rule: AddressRule, deadline: float) -> socket.socket:
    lookups = ThreadPoolExecutor(1)  # the system's resolver takes no timeout
    lookup = lookups.submit(socket.getaddrinfo, host, port, type=socket.SOCK_STREAM)
    lookups.shutdown(wait=False)
    found = lookup.result(_left(deadline))
    for *_, address in found:
        if why := rule(str(address[0])):
            raise Forbidden(
                f"The image was not loaded: its address is not public ({why}).",
                code="address_refused",
            )
    for tried, (family, kind, protocol, _, address) in enumerate(found):
        with ExitStack() as on_failure, suppress(OSError):
            stream = on_failure.enter_context(socket.socket(family, kind, protocol))
            stream.settimeout(_left(deadline) / min(2, len(found) - tried))
            stream.connect(address)
            stream.settimeout(_left(deadline))
            on_failure.pop_all()
            return stream
    _left(deadline)
    raise ConnectionError


@contextmanager
def _cut_off(stream: socket.socket, deadline: float) -> Iterator[None]:
    """A socket's timeout is per read, so a server that drips bytes would never meet it."""

    def hang_up() -> None:
        with suppress(OSError):
            handle.shutdown(socket.SHUT_RDWR)

    with stream.dup() as handle:  # TLS takes over the original
        timer = threading.Timer(_left(deadline), hang_up)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
            _left(deadline)  # a hang-up can look like any error, or like the end of the body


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


def _left(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return seconds
