"""The documented deployment: a real server behind a proxy that ends TLS."""

import re
import ssl
import subprocess
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import httpx
import pytest


class Forward(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        added = {"X-Forwarded-Proto": "https", "X-Forwarded-For": self.client_address[0]}
        upstream = HTTPConnection("127.0.0.1", self.server.upstream)
        upstream.request(self.command, self.path, body, {**self.headers, **added})
        answer = upstream.getresponse()
        self.send_response_only(answer.status)
        for header in answer.getheaders():
            if header[0].lower() != "transfer-encoding":
                self.send_header(*header)
        self.end_headers()
        self.wfile.write(answer.read())
        upstream.close()

    do_POST = do_GET


@pytest.fixture
def proxy(tmp_path):
    make = "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=localhost"
    command = ["openssl", *make.split(), "-addext", "subjectAltName=DNS:localhost"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Forward) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.trust = ssl.create_default_context(cafile=tmp_path / "cert")
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_the_deployment_checks_are_clean_and_signing_in_works(make_stack, proxy):
    url = f"https://localhost:{proxy.server_port}"
    stack = make_stack(worker=False, env={"PRATIQUE_URL": url})
    proxy.upstream = stack.port
    findings = [line for line in stack.cli("check", "--deploy").stderr.splitlines() if "?:" in line]
    assert [line for line in findings if "fsync off" not in line] == []  # the tests' PostgreSQL

    username, password = stack.tenant("acme").login()
    options = {"verify": proxy.trust, "follow_redirects": True, "trust_env": False, "timeout": 30}
    with httpx.Client(base_url=url, **options) as browser:
        page = browser.get("/t/acme/keys")
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page.text)[1]
        form = {"login": username, "password": password, "csrfmiddlewaretoken": token}
        for origin in ("https://elsewhere.test", url.replace("https", "http")):
            assert browser.post(page.url, data=form, headers={"Origin": origin}).status_code == 403
        page = browser.post(page.url, data=form, headers={"Origin": url})
        assert (page.status_code, page.url) == (200, f"{url}/t/acme/keys/")
        assert page.headers["Strict-Transport-Security"] == "max-age=31536000"
        secure = {cookie.name: cookie.secure for cookie in browser.cookies.jar}
        assert secure == {"csrftoken": True, "sessionid": True}
