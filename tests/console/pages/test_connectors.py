import re

from agents.dispatch.connectors import secret_of
from agents.models import Connector
from tests.support.tools import NEW_SMTP, SMTP_FORM


def test_a_password_is_kept_across_edits_and_never_shown(staff):
    staff.post(NEW_SMTP, SMTP_FORM, secret="hunter2-hunter2")
    path = f"tools/connectors/{Connector.objects.get().id}/"
    pages = [staff.get(path), staff.post(path, SMTP_FORM, name="renamed", sender="b@example.com")]
    connector = Connector.objects.get()
    assert (connector.name, connector.options["sender"]) == ("mail", "b@example.com")
    assert secret_of(connector) == "hunter2-hunter2"
    assert not any("hunter2" in page.html for page in pages)


def test_a_new_webhooks_secret_is_shown_once(staff):
    sent = {"name": "hook", "url": "https://hooks.example.test/", "timeout_seconds": 10}
    secret = re.search(r"whsec_[^<]+", staff.post("tools/connectors/new/webhook/", sent).html)[0]
    connector = Connector.objects.get()
    assert secret_of(connector) == secret
    assert secret not in staff.get(f"tools/connectors/{connector.id}/").html


def test_only_a_webhooks_own_form_shows_its_whole_url(staff):
    url = "https://hooks.example.test/T0KEN"
    staff.post("tools/connectors/new/webhook/", name="hook", url=url, timeout_seconds=10)
    form = f"tools/connectors/{Connector.objects.get().id}/"
    assert f'value="{url}"' in staff.get(form).html
    assert "T0KEN" not in staff.get("tools/connectors/").html

    connector = Connector.objects.get()
    connector.options["sealed_urls"] = "sealed under a secret that is lost"
    connector.save()
    assert "hooks.example.test" not in staff.get(form).html  # or saving would cut off the path


def test_a_wrong_option_is_named_and_a_name_is_not_taken_over(staff):
    assert (
        "Host Must be an ASCII"
        in staff.post(NEW_SMTP, SMTP_FORM, 400, host="a b", secret="p").words
    )
    staff.post(NEW_SMTP, SMTP_FORM, secret="first")
    assert "Another connector" in staff.post(NEW_SMTP, SMTP_FORM, 400, secret="second").words
    assert secret_of(Connector.objects.get()) == "first"


def test_only_the_tenants_admins_see_or_delete_a_connector(staff, sign_in, rival):
    staff.post(NEW_SMTP, SMTP_FORM, secret="p")
    path = f"tools/connectors/{Connector.objects.get().id}/"
    for person, status in [(sign_in("reviewer", "security"), 403), (sign_in(cast=rival), 404)]:
        person.get(path, status)
        person.post(f"{path}delete", expect=status)
    assert "No connectors" in staff.post(f"{path}delete").words


def test_the_test_button_reaches_the_webhook_and_tells_its_answer(staff, listener):
    staff.post("tools/connectors/new/webhook/", name="hook", url=listener.url, timeout_seconds=10)
    path = f"tools/connectors/{Connector.objects.get().id}/test"
    assert path in staff.get("tools/connectors/").html
    assert '<p class="notice" role="status">' in staff.post(path).html
    assert [request.json()["type"] for request in listener.requests] == ["connector.test"]
    listener.reply(status=403)
    assert "status 403" in staff.post(path).words
