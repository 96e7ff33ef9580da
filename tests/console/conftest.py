import pytest

from console import environment
from tests.console.signin.provider import Provider


@pytest.fixture
def provider(settings, monkeypatch):
    with Provider() as provider:
        for name, value in provider.environment.items():
            monkeypatch.setenv(name, value)
        settings.SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": environment.oidc_apps()}}
        settings.OIDC_ROLES = environment.oidc_roles()
        yield provider
