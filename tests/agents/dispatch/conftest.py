import datetime
import ssl
from contextlib import ExitStack

import pytest
from aiosmtpd.controller import Controller
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from agents.dispatch.connectors import new_webhook_secret
from tests.support.dispatch import Outbox, outbox_to
from tests.support.sinks import SmtpServer


@pytest.fixture
def mailer(acme, smtp_server):
    return outbox_to(acme, smtp_server)


@pytest.fixture
def hook(acme, listener):
    return Outbox(acme, "webhook", new_webhook_secret(), url=f"{listener.url}/hook?v=1")


@pytest.fixture
def make_smtp():
    """make_smtp(sink=None, **options of aiosmtpd)"""
    with ExitStack() as cleanup:

        def make(sink=None, **options):
            sink = sink or SmtpServer()
            address = {"hostname": sink.host, "port": sink.port, "server_hostname": "sink.test"}
            controller = Controller(sink, ready_timeout=30, **address, **options)
            controller.start()
            cleanup.callback(controller.stop)
            return sink

        yield make


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """A server's context, with a certificate for `localhost` that this process trusts."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=localhost")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    (tmp_path / "cert").write_bytes(certificate.public_bytes(pem))
    (tmp_path / "key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    return context
