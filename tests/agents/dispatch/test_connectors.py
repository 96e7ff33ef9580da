import io
import json

import pytest
from django.core.management import CommandError, call_command
from standardwebhooks import Webhook

from agents.dispatch.connectors import (
    delete_connector,
    new_webhook_secret,
    save_connector,
    secret_of,
)
from agents.dispatch.options import OptionError
from agents.dispatch.status_check import try_connector
from agents.errors import Conflict, Forbidden, NotFound
from agents.models import AuditEvent, Connector

SMTP = {"host": "mail.acme.test", "sender": "bot@acme.test", "username": "bot"}


def save(actor, secret="hunter2", name="mail", **changes):
    options = {**SMTP, **changes}
    return save_connector(actor=actor, name=name, kind="smtp", options=options, secret=secret)


def test_the_secret_is_in_neither_the_row_nor_the_audit_log(admin):
    connector = save(admin)
    assert secret_of(connector) == "hunter2"
    assert "hunter2" not in f"{[*Connector.objects.values(), *AuditEvent.objects.values()]}"
    id = connector.id
    save(admin, secret="", timeout_seconds="5")
    delete_connector(actor=admin, connector=connector)
    actions = AuditEvent.objects.filter(subject=id).order_by("id").values_list("action", flat=True)
    assert list(actions) == ["connector.created", "connector.changed", "connector.deleted"]


def test_a_webhooks_path_is_stored_encrypted_and_survives_a_new_install_secret(
    acme, listener, settings
):
    cli("create", "chat", "--kind", "webhook", "--url", f"{listener.url}/T0KEN?and=T0KEN")
    settings.SECRET_KEY_FALLBACKS = [settings.SECRET_KEY]
    settings.SECRET_KEY = "the new secret of this install, long enough"
    cli("reseal")
    settings.SECRET_KEY_FALLBACKS = []

    assert "T0KEN" not in f"{[*Connector.objects.values(), *AuditEvent.objects.values()]}"
    assert "T0KEN" not in cli("list")
    cli("test", "chat")
    assert [request.path for request in listener.requests] == ["/T0KEN?and=T0KEN"]


def test_a_webhook_that_no_longer_opens_sends_nothing_until_entered_again(acme, listener, settings):
    options = {"url": f"{listener.url}/hook"}
    given = {"actor": acme.admin.actor, "name": "crm", "kind": "webhook", "options": options}
    save_connector(**given, secret=new_webhook_secret())
    settings.SECRET_KEY = "a secret that this install never had before"

    with pytest.raises(Conflict, match="enter it again"):
        try_connector(actor=acme.admin.actor, connector=Connector.objects.get())
    save_connector(**given, secret=new_webhook_secret())
    cli("test", "crm")

    assert [request.path for request in listener.requests] == ["/hook"]


def test_a_sealed_secret_does_not_open_in_another_row(admin):
    other = save(admin, name="other")
    other.sealed_secret = save(admin).sealed_secret
    with pytest.raises(Conflict):
        secret_of(other)


def test_the_stored_password_is_not_given_to_another_server(admin):
    save(admin)
    assert secret_of(save(admin, secret="", sender="news@acme.test")) == "hunter2"
    with pytest.raises(OptionError, match="again if the server changes"):
        save(admin, secret="", host="mine.test")


def test_only_the_tenants_admin_may_touch_a_connector(acme, rival, hook, listener):
    for actor in (acme.agent.actor, acme.reviewer.actor, acme.security.actor):
        with pytest.raises(Forbidden):
            save(actor)
    for action in (delete_connector, try_connector):
        with pytest.raises(Forbidden):
            action(actor=acme.reviewer.actor, connector=hook.connector)
        with pytest.raises(NotFound):
            action(actor=rival.admin.actor, connector=hook.connector)
    assert (Connector.objects.count(), listener.requests) == (1, [])


def test_a_bad_option_is_named_and_nothing_is_saved(admin):
    for field, value in [
        ("name", "a b"),
        ("host", ""),
        ("host", "mail.acme.test:25"),
        ("port", 70000),
        ("port", True),
        ("security", "ssl"),
        ("security", "none"),
        ("sender", "a@acme.test, b@acme.test"),
        ("sender", "Bot\r\nBcc: x <bot@acme.test>"),
        ("username", ""),
        ("secret", "pässword"),
        ("timeout_seconds", 0),
        ("password", "hunter2"),
    ]:
        with pytest.raises(OptionError) as refusal:
            save(admin, **{field: value})
        assert refusal.value.field == field
    assert not Connector.objects.exists()


def test_a_webhook_needs_a_plain_url_and_a_strong_secret(hook):
    for url in ["ftp://x.test", "x.test/a", "https://u:p@x.test", "http://x.test:0", "http://a b"]:
        with pytest.raises(OptionError, match=r"^url: "):
            hook.configure(url=url)
    for secret in ["whsec_c2hvcnQ=", "correct horse battery staple, and more!"]:
        with pytest.raises(OptionError, match=r"^secret: "):
            hook.configure(url="https://x.test", secret=secret)


def cli(*arguments):
    output = io.StringIO()
    call_command("connector", *arguments, "--tenant", "acme", stdout=output)
    return output.getvalue().strip()


def test_the_command_prints_a_new_signing_secret_once(acme, listener):
    create = ("create", "crm", "--kind", "webhook", "--url", listener.url)
    secret = cli(*create)
    with pytest.raises(CommandError, match="already exists"):
        cli(*create)
    assert cli(*create, "--replace") == ""
    assert "status 200" in cli("test", "crm")
    [request] = listener.requests
    assert Webhook(secret).verify(request.body, dict(request.headers))["type"] == "connector.test"
    assert cli("list").splitlines()[1].split() == ["crm", "webhook", listener.url]
    assert json.loads(request.body)["text"]  # Slack needs one
    listener.reply(202)
    assert "status 202" in cli("test", "crm")
    listener.reply(401)
    with pytest.raises(CommandError, match="status 401"):
        cli("test", "crm")
    cli("delete", "crm")
    with pytest.raises(CommandError, match="no connector named 'crm'"):
        cli("test", "crm")


def test_the_command_reads_a_password_from_a_file_or_stdin_only(acme, tmp_path, monkeypatch):
    create = ("create", "mail", "--kind=smtp", "--replace", *(f"--{k}={SMTP[k]}" for k in SMTP))
    (tmp_path / "password").write_bytes(b"\xef\xbb\xbffrom file\r\n")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"from stdin\n")))
    for source, password in [(tmp_path / "password", "from file"), ("-", "from stdin")]:
        cli(*create, f"--secret-file={source}")
        assert secret_of(Connector.objects.get()) == password
    with pytest.raises(CommandError, match="unrecognized arguments"):
        cli(*create, "--secret=hunter2")


def test_the_installs_secret_can_be_changed(admin, settings):
    connector = save(admin)
    settings.SECRET_KEY_FALLBACKS = [settings.SECRET_KEY]
    settings.SECRET_KEY = "the new secret of this install, long enough"
    assert secret_of(connector) == "hunter2"
    cli("reseal")
    settings.SECRET_KEY_FALLBACKS = []
    assert secret_of(Connector.objects.get()) == "hunter2"
