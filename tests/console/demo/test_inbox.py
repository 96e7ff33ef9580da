import smtplib
from email.message import EmailMessage

import httpx
import pytest

from console.demo import inbox, web


@pytest.fixture
def served():
    with web.serving() as site, inbox.receiving() as mail:
        yield mail, site.publish("/", mail.html)


def test_a_hostile_mail_is_shown_as_text_and_fetches_nothing(served, page, listener):
    mail, url = served
    markup = f'<img src="{listener.url}/a"><meta http-equiv="refresh" content="0;{listener.url}">'
    message = EmailMessage()
    message["Subject"] = "<b>Hi</b>\u202e"
    message.set_content(markup, subtype="html")
    with smtplib.SMTP(web.HOST, mail.port, local_hostname="test") as server:
        server.send_message(message, "a@a.test", ["b@b.test"])
    page.goto(url, wait_until="networkidle")
    assert page.inner_text("article pre").strip() == markup
    assert page.inner_text("article h2").startswith("<b>Hi</b>⟦")
    assert listener.requests == []


def test_the_inbox_answers_only_to_its_own_name(served):
    _, url = served
    assert "No mail yet" in httpx.get(url, trust_env=False).text
    assert httpx.get(url, headers={"Host": "evil.test"}, trust_env=False).status_code == 404
