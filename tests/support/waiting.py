import socket
import time


def eventually(check, timeout=30, interval=0.05):
    """Call `check` until it returns something true without a failed assert, and return that."""
    deadline = time.monotonic() + timeout
    while True:
        late = time.monotonic() > deadline
        try:
            if result := check():
                return result
        except AssertionError:
            if late:
                raise
        if late:
            raise AssertionError(f"Still {result!r} after {timeout} seconds.")
        time.sleep(interval)


_given_ports = set()


def free_port():
    """Never the same one twice, as the first caller may not have begun to listen yet."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        if port not in _given_ports:
            _given_ports.add(port)
            return port
