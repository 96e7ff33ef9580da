import pytest


@pytest.fixture
def site(live_server, page):
    """The address of a server, under a name that WebAuthn accepts. A script or CSP error fails."""
    errors = []
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
    yield f"http://localhost:{live_server.thread.port}"
    page.close()
    assert not errors
