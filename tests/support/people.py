"""A person at the console, without a browser."""

import html
import re
import secrets

from django.test import Client

from agents.actors import Actor
from agents.identity.members import add_member
from agents.models import Person

PASSWORD = "correct horse battery"


class Visitor:
    """Paths are relative to /t/SLUG/ unless they start with a slash. Redirects are followed.

    A response also has `html`, and `words`: its text without tags, on one line.
    """

    def __init__(self, cast, roles, name=None):
        self.slug = cast.tenant.slug
        self.person = Person.objects.create_user(f"u-{secrets.token_hex(4)}", password=PASSWORD)
        self.member = add_member(
            actor=cast.operator, name=name or self.person.username, roles=roles, person=self.person
        )
        self.actor = Actor.of_member(self.member)
        self.http = Client()
        self.http.force_login(self.person)

    def url(self, path):
        return path if path.startswith("/") else f"/t/{self.slug}/{path}"

    def get(self, path, expect=200, **query):
        return read(self.http.get(self.url(path), query or None, follow=True), expect)

    def post(self, path, data=None, expect=200, **fields):
        sent = {**(data or {}), **fields}
        return read(self.http.post(self.url(path), sent, follow=True), expect)


def read(response, expect=200):
    response.html = response.content.decode()
    inline = re.sub(r"</?(span|mark|a|strong|code|time)\b[^>]*>", "", response.html)
    response.words = " ".join(html.unescape(re.sub(r"<[^>]*>", " ", inline)).split())
    assert response.status_code == expect, response.words
    return response
