"""A connection with one deadline for all that is done on it.

A socket's own timeout starts again with every byte, so a server that drips would hold a thread
for ever, and Celery's time limits do not work in a threaded worker.
"""

import socket
import ssl
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from agents.net.ssrf import is_cloud_internal


class RefusedAddress(OSError):
    pass


def _outside_the_cloud(addresses: list[str]) -> list[str]:
    if not (allowed := [each for each in addresses if not is_cloud_internal(each)]):
        raise RefusedAddress
    return allowed


class DeadlineConnection(ExitStack):
    """Leaving the `with` block closes the sockets. A later block has the same deadline.

    `screen` is given a host's IP addresses, and returns those that may be connected to, or raises.
    The name is looked up only once, so its addresses cannot change after that check.
    """

    def __init__(
        self, seconds: float, *, screen: Callable[[list[str]], list[str]] = _outside_the_cloud
    ) -> None:
        super().__init__()
        self._seconds, self._screen = seconds, screen
        self._deadline = time.monotonic() + seconds

    @property
    def expired(self) -> bool:
        return time.monotonic() >= self._deadline

    def connect(self, host: str, port: int, *, tls: bool) -> socket.socket:
        """Return a socket that is shut down at the deadline."""
        stream = self._open(host, port)
        stream.settimeout(self._left())
        # A duplicate, because starting TLS takes the descriptor away from `stream`.
        timer = threading.Timer(self._left(), _hang_up, [self.enter_context(stream.dup())])
        timer.start()
        self.callback(timer.join)
        self.callback(timer.cancel)
        if not tls:
            return stream
        context = ssl.create_default_context()
        return self.enter_context(context.wrap_socket(stream, server_hostname=host))

    def explain(self, error: Exception) -> str:
        """Say why the connection broke, in a sentence that does not quote the server."""
        if self.expired or isinstance(error, TimeoutError):
            return f"The server did not answer within the limit of {self._seconds:g} s."
        if isinstance(error, RefusedAddress):
            return "The server's address is link-local or a cloud's own, which is not allowed."
        if isinstance(error, socket.gaierror):
            return "The server's host name does not resolve."
        if isinstance(error, ConnectionRefusedError):
            return "The server refused the connection."
        if isinstance(error, ssl.SSLCertVerificationError):
            return f"The server's certificate is not trusted ({error.verify_message.rstrip('.')})."
        if isinstance(error, ssl.SSLError):
            return "TLS with the server failed."
        return "The connection broke, or the server's answer made no sense."

    def _open(self, host: str, port: int) -> socket.socket:
        resolver = ThreadPoolExecutor(1)  # the system's resolver takes no timeout
        lookup = resolver.submit(socket.getaddrinfo, host, port, type=socket.SOCK_STREAM)
        resolver.shutdown(wait=False)
        found = lookup.result(self._left())
        allowed = self._screen([str(address[0]) for *_, address in found])
        *others, last = [
            (family, address) for family, *_, address in found if address[0] in allowed
        ]
        for family, address in others:
            with suppress(OSError):
                return self._attempt(family, address, self._left() / 3)
        return self._attempt(*last, self._left())

    def _attempt(self, family: int, address: tuple[object, ...], seconds: float) -> socket.socket:
        stream = self.enter_context(socket.socket(family))
        stream.settimeout(seconds)
        try:
            stream.connect(address)
        except OSError:
            stream.close()  # or a connection that timed out could still be completed
            raise
        return stream

    def _left(self) -> float:
        if (seconds := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return seconds


def _hang_up(stream: socket.socket) -> None:
    with suppress(OSError):
        stream.shutdown(socket.SHUT_RDWR)
