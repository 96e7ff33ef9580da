"""The name that Pratique gives a mail server in EHLO."""

import pytest

from agents.dispatch.status_check import try_connector
from tests.support.sinks import SmtpServer


class StrictRelay(SmtpServer):
    """Refuses an address, or a name with no domain, as many relays do."""

    async def handle_EHLO(self, server, session, envelope, name, replies):
        if name.startswith("[") or "." not in name or name[-1].isdigit():
            return ["550 A fully qualified host name is required"]
        session.host_name = self.greeted_as = name
        return replies

    async def handle_HELO(self, *_):
        return "550 A fully qualified host name is required"


@pytest.mark.parametrize(
    ("public_url", "name"),
    [
        ("https://pratique.acme.test:8443", "pratique.acme.test"),
        ("http://127.0.0.1:8000", "acme.test"),
        ("http://[::1]:8000", "acme.test"),
        ("http://localhost:8000", "acme.test"),
        ("http://gate:8000", "acme.test"),
    ],
)
def test_it_is_the_installs_host_name_or_else_the_senders_domain(
    mailer, make_smtp, settings, public_url, name
):
    settings.PUBLIC_URL = public_url
    relay = make_smtp(StrictRelay())
    mailer.configure(port=relay.port)
    assert mailer.send().state == "succeeded"
    assert (relay.greeted_as, len(relay.messages)) == (name, 1)
    tried = try_connector(actor=mailer.cast.operator, connector=mailer.connector)
    assert tried.state == "succeeded"
