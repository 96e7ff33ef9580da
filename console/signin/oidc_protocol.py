"""allauth's OpenID Connect client, for the providers that it does not serve as it stands."""

from contextlib import suppress
from typing import Any
from urllib.parse import quote

from allauth.socialaccount.providers.oauth2.client import OAuth2Error
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.http import HttpRequest


class Protocol(OpenIDConnectOAuth2Adapter):  # type: ignore[misc]  # allauth has no stubs
    def get_access_token_data(
        self, request: HttpRequest, app: Any, client: Any, **more: Any
    ) -> Any:
        """Redeem the code, giving the client's secret in each way until the provider takes one.

        A provider lists the ways that it knows, but not the one that it demands of this client.
        """
        plain = (app.client_id, app.secret)
        # The standard escapes both parts of a Basic header, but not every provider undoes that.
        escaped = (quote(app.client_id, safe=""), quote(app.secret, safe=""))
        known = self.openid_config.get("token_endpoint_auth_methods_supported")
        if not known or "client_secret_basic" in known:
            for pair in dict.fromkeys([escaped, plain]):
                client.basic_auth, (client.consumer_key, client.consumer_secret) = True, pair
                with suppress(OAuth2Error):
                    return super().get_access_token_data(request, app, client, **more)
        client.basic_auth, (client.consumer_key, client.consumer_secret) = False, plain
        return super().get_access_token_data(request, app, client, **more)

    def _fetch_user_info(self, access_token: str) -> Any:
        """Return the profile, which is empty if the provider has only the ID token to give."""
        has_endpoint = self.openid_config.get("userinfo_endpoint")
        return super()._fetch_user_info(access_token) if has_endpoint else {}
