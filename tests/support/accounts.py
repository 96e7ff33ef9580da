"""Signing in, with a password and with a second factor."""

import base64
import re
import time

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.test import Client

from tests.support.people import PASSWORD, read

NEW_LOGIN = {
    "username": "kim",
    "password1": "a long pass phrase",
    "password2": "a long pass phrase",
}
SECURITY = "/accounts/security/"


def attempt(person, password, **extra):
    data = {"login": person.username, "password": password}
    return read(Client().post("/accounts/login/", data, follow=True, **extra))


def code(secret, ahead=0):
    return TOTP(base64.b32decode(secret), 6, SHA1(), 30).generate(time.time() + ahead).decode()


def enrol(person):
    """Return the app's secret, and the recovery codes."""
    person.post("/accounts/reauthenticate/", password=PASSWORD)
    secret = re.search(r"[A-Z2-7]{32}(?=</code>)", person.get(f"{SECURITY}totp/activate/").html)[0]
    page = person.post(f"{SECURITY}totp/activate/", code=code(secret))
    return secret, re.findall(r"\b\d{8}\b", page.words)


def gets_in(person, code=None):
    browser = Client()
    browser.post("/accounts/login/", {"login": person.person.username, "password": PASSWORD})
    if code:
        browser.post(f"{SECURITY}authenticate/", {"code": code})
    return browser.get("/t/acme/queue/").status_code == 200
