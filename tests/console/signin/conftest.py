import pytest

from tests.console.pages.conftest import sign_in, staff  # noqa: F401 - fixtures
from tests.console.signin.provider import Provider


@pytest.fixture
def provider(settings, monkeypatch):
    from console import environment

    with Provider() as provider:
        for name, value in provider.environment.items():
            monkeypatch.setenv(name, value)
        settings.SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": environment.oidc_apps()}}
        settings.OIDC_ROLES = environment.oidc_roles()
        yield provider


@pytest.fixture
def site(live_server, page):
    """The address of a server, under a name that WebAuthn accepts. A script or CSP error fails."""
    errors = []
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
    yield f"http://localhost:{live_server.thread.port}"
    page.close()
    assert not errors
