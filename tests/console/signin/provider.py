"""An OpenID Connect provider on loopback. It signs in whoever `claims` describes."""

import base64
import hashlib
import json
import secrets
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, unquote_plus, urlencode, urlsplit

import jwt

CLIENT, SECRET = "pratique", "a client secret of 32+ bytes, 100% secret"
ROLES = {
    "acme": {"reviewer": ["support"], "admin": ["platform team"]},
    "acme-corp": {"security": ["soc"]},
    "not-made-yet": {"admin": ["newcomers"]},
}


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.claims, self.token_claims, self.codes = {}, {}, {}
        self.metadata = {}  # changes to its discovery document. None leaves a field out
        self.demands = "post"  # how this client must give its secret: post, basic or unescaped
        self.environment = {
            "PRATIQUE_OIDC_ISSUER": self.url,
            "PRATIQUE_OIDC_CLIENT_ID": CLIENT,
            "PRATIQUE_OIDC_CLIENT_SECRET": SECRET,
            "PRATIQUE_OIDC_NAME": "Acme ID",
            "PRATIQUE_OIDC_ROLES": json.dumps(ROLES),
        }
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, provider = urlsplit(self.path), self.server
        if url.path == "/authorize":
            query, code = dict(parse_qsl(url.query)), secrets.token_hex(8)
            provider.codes[code] = query["code_challenge"]
            back = urlencode({"code": code, "state": query["state"]})
            self.answer({}, 302, Location=f"{query['redirect_uri']}?{back}")
        elif url.path == "/userinfo":
            self.answer(provider.claims)
        else:
            metadata = {
                "issuer": provider.url,
                "authorization_endpoint": f"{provider.url}/authorize",
                "token_endpoint": f"{provider.url}/token",
                "userinfo_endpoint": f"{provider.url}/userinfo",
                "jwks_uri": f"{provider.url}/keys",
            } | provider.metadata
            self.answer({name: value for name, value in metadata.items() if value})

    def do_POST(self):
        provider = self.server
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
        header = base64.b64decode(self.headers.get("Authorization", "")[6:]).decode()
        given = {
            "post": f"{form.get('client_id')}:{form.get('client_secret')}",
            "basic": unquote_plus(header),
            "unescaped": header,
        }
        if given[provider.demands] != f"{CLIENT}:{SECRET}":
            return self.answer({"error": "invalid_client"}, 401)
        if provider.codes.pop(form["code"], None) != proof.decode().rstrip("="):
            return self.answer({"error": "invalid_grant"}, 400)
        claims = {"iss": provider.url, "aud": CLIENT, "exp": int(time.time()) + 60}
        token = jwt.encode(claims | {"sub": provider.claims["sub"]} | provider.token_claims, SECRET)
        return self.answer({"access_token": "opaque", "token_type": "Bearer", "id_token": token})

    def answer(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass
