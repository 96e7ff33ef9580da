import gzip
import socket
import ssl
import struct
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from agents import audit, limits
from agents.errors import Forbidden, Invalid, TooLarge
from agents.models import AuditEvent
from agents.net.image_fetch import Unavailable
from agents.rendering.images import Image, grant_image, load_image
from agents.rendering.raster import identify
from tests.support.rendering import own_server_only, png

pytestmark = pytest.mark.django_db


def answer(body=b"", *headers, status=200):
    return "\r\n".join([f"HTTP/1.1 {status} X", *headers, "", ""]).encode() + body


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self)
        with suppress(OSError):
            self.wfile.write(self.server.answers[self.path])
            while self.server.drip:
                self.wfile.write(b"a")
                time.sleep(0.02)


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.answers, server.drip = [], {"/a": answer(png())}, False
        server.url = f"http://127.0.0.1:{server.server_port}/a"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.drip = False
        server.shutdown()


@pytest.fixture
def load(reviewer, server):
    def load(url=server.url, rule=own_server_only):
        token = grant_image(actor=reviewer, url=url, subject="call_1")
        return load_image(actor=reviewer, token=token, rule=rule)

    return load


def test_a_grant_is_audited_without_its_url_and_fetches_nothing(reviewer, server):
    grant_image(actor=reviewer, url=server.url, subject="call_1")
    event = AuditEvent.objects.get(action="image.granted")
    assert (event.actor_id, event.subject) == (reviewer.id, "call_1")
    assert event.detail == {"url_digest": audit.keyed(server.url)}
    assert server.requests == []


def test_an_agent_gets_no_grant(agent, server):
    with pytest.raises(Forbidden):
        grant_image(actor=agent, url=server.url, subject="call_1")


def test_a_token_is_for_one_member_and_a_short_time(reviewer, admin, server, monkeypatch):
    token = grant_image(actor=reviewer, url=server.url, subject="call_1")
    for actor, offered in [(admin, token), (reviewer, "a" + token)]:
        with pytest.raises(Forbidden, match="someone else"):
            load_image(actor=actor, token=offered, rule=own_server_only)
    monkeypatch.setattr(limits, "IMAGE_GRANT_SECONDS", -1)
    with pytest.raises(Forbidden, match="expired"):
        load_image(actor=reviewer, token=token, rule=own_server_only)
    assert server.requests == []


@pytest.mark.parametrize(
    "url", ["", "data:,a", "//{}/a", "ftp://{}/a", "http://a:b@{}/a", "http://{}/a\r\nX: y"]
)
def test_only_a_plain_http_url_is_granted(reviewer, server, url):
    with pytest.raises(Invalid):
        grant_image(actor=reviewer, url=url.format(server.url.split("/")[2]), subject="call_1")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_by_default_loopback_is_refused_before_any_request(reviewer, server, host):
    token = grant_image(actor=reviewer, url=server.url.replace("127.0.0.1", host), subject="call_1")
    with pytest.raises(Forbidden, match="loopback"):
        load_image(actor=reviewer, token=token)
    assert server.requests == []


def test_a_redirect_is_checked_again(load, server):
    server.answers["/a"] = answer(b"", "Location: /b", status=302)
    verdicts = iter([None, "private"])
    with pytest.raises(Forbidden, match="private"):
        load(rule=lambda address: next(verdicts))
    assert [request.path for request in server.requests] == ["/a"]


def test_a_name_is_looked_up_once_so_it_cannot_change_after_the_check(load, server, monkeypatch):
    answers = [socket.getaddrinfo(*server.server_address, type=socket.SOCK_STREAM)]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **kwargs: answers.pop())
    assert load(server.url.replace("127.0.0.1", "localhost")).content == png()
    assert server.requests[0].headers["Host"] == f"localhost:{server.server_port}"


def test_no_cookie_referrer_or_proxy_is_used(load, server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url)  # a proxy would be asked for the whole URL
    monkeypatch.setenv("no_proxy", "")
    server.answers["/a"] = answer(b"", "Location: /b", "Set-Cookie: a=b", status=302)
    server.answers["/b"] = answer(png(), "Content-Type: text/html")
    assert load() == Image(png(), "image/png")
    assert not {"Cookie", "Referer", "Authorization"} & set(server.requests[1].headers)


@pytest.mark.parametrize(
    ("sent", "problem", "cause"),
    [
        (answer(b"<svg/>", "Content-Type: image/png"), Invalid, "not a PNG"),
        (answer(png(50_000, 50_000)), TooLarge, "pixels"),
        (answer(png() + bytes(limits.IMAGE_BYTES)), TooLarge, "bytes"),
        (answer(png(), f"Content-Length: {limits.IMAGE_BYTES + 1}"), TooLarge, "bytes"),
        (answer(png(), "Content-Length: 999"), Unavailable, "stopped before the end"),
        (answer(gzip.compress(png()), "Content-Encoding: gzip"), Unavailable, "compressed"),
        (answer(png(), status=404), Unavailable, "status 404"),
        (answer(b"", "Location: /a", status=307), Unavailable, "3 redirects"),
        (answer(b"", "Location: data:,a", status=302), Invalid, "URL"),
        (b"hello\r\n", Unavailable, "broken answer"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_answer_is_refused_with_its_cause(load, server, sent, problem, cause):
    server.answers["/a"] = sent
    with pytest.raises(problem, match=cause):
        load()


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nX: ", answer(png())], ids=["head", "body"])
def test_a_server_that_drips_bytes_is_cut_off(load, server, monkeypatch, start):
    monkeypatch.setattr(limits, "IMAGE_SECONDS", 0.3)
    server.answers["/a"], server.drip = start, True
    with pytest.raises(Unavailable, match="did not arrive"):
        load()


def test_https_needs_a_trusted_certificate(load, server, tmp_path, monkeypatch):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=localhost")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(hours=1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, form = tmp_path / "server.pem", serialization.Encoding.PEM
    private = key.private_bytes(
        form, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    pem.write_bytes(private + certificate.public_bytes(form))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    found = socket.getaddrinfo(*server.server_address, type=socket.SOCK_STREAM)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **kwargs: found)
    url = f"https://localhost:{server.server_port}/a"

    with pytest.raises(Unavailable, match="TLS"):
        load(url)
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    with pytest.raises(Unavailable, match="TLS"):
        load(url.replace("localhost", "127.0.0.1"))
    assert load(url).content == png()


@pytest.mark.parametrize(
    ("content_type", "content"),
    [
        ("image/png", png()[:24]),
        ("image/gif", b"GIF89a\1\0\1\0\0\0\0" + b"!\xf9\1a\0" + b",\0\0\0\0\3\0\2\0"),
        ("image/jpeg", b"\xff\xd8\xff\xe0\0\4ab\xff\xff\xc2\0\x11\x08\0\2\0\3"),
        ("image/webp", b"RIFF\0\0\0\0WEBPVP8 " + bytes(10) + b"\3\0\2\0"),
        ("image/webp", b"RIFF\0\0\0\0WEBPVP8L" + bytes(5) + struct.pack("<I", 2 | 1 << 14)),
        ("image/webp", b"RIFF\0\0\0\0WEBPVP8X" + bytes(8) + b"\2\0\0\1\0\0"),
    ],
    ids=["png", "gif", "jpeg", "lossy webp", "lossless webp", "extended webp"],
)
def test_type_and_size_come_from_a_whole_header(content_type, content):
    assert identify(content) == (content_type, 3, 2)
    assert not any(identify(content[:end]) for end in range(len(content)))
