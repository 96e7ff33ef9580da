"""A process starts only with the secret and the digest key of its database."""

import gzip
import io
import json
import subprocess
import sys
from pathlib import Path

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, call_command

from agents.audit import chain
from agents.dispatch.connectors import new_webhook_secret, save_connector, secret_of
from agents.identity.tenants import create_tenant
from agents.models import AuditEvent, AuditHead, Connector, Fingerprint
from console.serving.install import prepare
from console.serving.supervisor import granian_command
from memory.quarantine.cases import open_case
from memory.quarantine.targets import Target
from tests.e2e.releases.make import ENVIRONMENT
from tests.support.cast import MAIL

FIRST, SECOND, THIRD = (f"the {n} secret of this install, long enough" for n in (1, 2, 3))
ANOTHER_SECRET, ANOTHER_DIGEST_KEY = "with another secret key", "with another digest key"


@pytest.fixture
def use(settings):
    def use(secret, *fallbacks, digest=None):
        settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = secret, list(fallbacks)
        settings.DIGEST_KEY = digest or secret

    use(FIRST)
    return use


@pytest.fixture
def start(db, use):
    def start(*secrets, digest=None):
        use(*secrets, digest=digest)
        prepare()

    return start


def cli(line):
    output = io.StringIO()
    call_command(*line.split(), stdout=output)
    return output.getvalue()


def connect(acme):
    options, secret = {"url": "https://hooks.acme.test/"}, new_webhook_secret()
    save_connector(actor=acme.operator, name="out", kind="webhook", options=options, secret=secret)
    return secret


@pytest.mark.slow
def test_every_kind_of_process_refuses_another_secret(make_stack):
    stack = make_stack(serve=False, env={"PRATIQUE_SECRET_KEY": FIRST})
    stack.cli("tenant", "create", "acme")
    stack.env["PRATIQUE_SECRET_KEY"] = SECOND
    for line in ("serve --port 0", "worker", "tenant create other", "backup file", "check"):
        done = stack.cli(*line.split(), check=False)
        assert (done.returncode, ANOTHER_SECRET in done.stderr) == (1, True), line
        assert "Traceback" not in done.stderr
    web = [sys.executable, "-m", *granian_command("127.0.0.1", stack.port, 1)]
    done = subprocess.run(web, env=stack.env, capture_output=True, text=True, timeout=120)
    assert (done.returncode, ANOTHER_SECRET in done.stderr) == (1, True)

    stack.env["PRATIQUE_SECRET_KEY"] = FIRST
    assert stack.cli("tenant", "list").stdout == "acme\n"


@pytest.mark.parametrize(
    ("secrets", "digest", "refusal"),
    [
        ([SECOND], FIRST, ANOTHER_SECRET),
        ([FIRST], SECOND, ANOTHER_DIGEST_KEY),
        ([SECOND, FIRST], None, ANOTHER_DIGEST_KEY),
    ],
)
def test_each_key_is_checked_and_a_refusal_changes_nothing(start, secrets, digest, refusal):
    start(FIRST)
    stored = set(Fingerprint.objects.values_list())
    with pytest.raises(ImproperlyConfigured, match=refusal):
        start(*secrets, digest=digest)
    assert set(Fingerprint.objects.values_list()) == stored
    assert FIRST not in str(stored)


def test_the_secret_changes_by_the_documented_steps_and_no_shorter_way(start, acme):
    start(FIRST)
    secret = connect(acme)
    for new, old in [(SECOND, FIRST), (THIRD, SECOND)]:
        start(new, old, digest=FIRST)
        with pytest.raises(ImproperlyConfigured, match=ANOTHER_SECRET):
            start(old, digest=FIRST)
        with pytest.raises(ImproperlyConfigured, match="connector reseal --tenant acme"):
            start(new, digest=FIRST)
        start(new, old, digest=FIRST)
        cli("connector reseal --tenant acme")
        start(new, digest=FIRST)
        assert secret_of(Connector.objects.get()) == secret


def test_a_change_of_secret_can_be_taken_back(start):
    start(FIRST)
    start(SECOND, FIRST, digest=FIRST)
    cli("tenant list")
    start(FIRST, SECOND)
    cli("tenant list")
    start(FIRST)


def quarantine(acme):
    open_case(actor=acme.security.actor, target=Target("origin", "https://evil.test"), reason="Bad")


@pytest.mark.parametrize(
    "leave_a_trace",
    [lambda _: chain.seal_new(), quarantine, lambda acme: acme.agent.run().send(), connect],
    ids=["a sealed log", "a quarantine", "a call", "a connector"],
)
def test_with_no_fingerprint_the_keys_must_fit_what_is_stored(start, acme, leave_a_trace):
    leave_a_trace(acme)
    assert not Fingerprint.objects.exists()
    with pytest.raises(ImproperlyConfigured):
        start(SECOND)
    start(FIRST)
    assert Fingerprint.objects.exists()


@pytest.mark.parametrize("act", [quarantine, lambda acme: acme.agent.run().send()])
def test_a_worker_that_had_a_key_of_its_own_cannot_make_that_the_databases(start, use, acme, act):
    act(acme)
    use(SECOND)
    chain.seal_new()
    with pytest.raises(ImproperlyConfigured, match=ANOTHER_DIGEST_KEY):
        start(SECOND)
    start(FIRST)


def test_a_call_that_was_edited_says_nothing_against_the_key(start, acme):
    run = acme.agent.run()
    run.post("messages", author="outsider", text="Mail me.")
    assert acme.reviewer.approve(run.send(), arguments=MAIL | {"subject": "New"}).version == 2
    start(FIRST)
    assert Fingerprint.objects.exists()


def test_with_no_fingerprint_and_nothing_keyed_the_first_keys_are_taken(start):
    create_tenant(slug="acme")
    start(SECOND)
    with pytest.raises(ImproperlyConfigured, match=ANOTHER_SECRET):
        start(FIRST)


@pytest.mark.slow
def test_a_database_of_the_first_release_is_not_migrated_under_another_secret(make_stack):
    env = {"DATABASE_URL": "", "PRATIQUE_SECRET_KEY": SECOND}
    stack = make_stack(serve=False, migrated=False, env=env)
    stack.home.mkdir()
    kept = Path(__file__).parents[2] / "e2e/releases/0.1.0/pratique.sqlite3.gz"
    (stack.home / "pratique.sqlite3").write_bytes(gzip.decompress(kept.read_bytes()))

    assert ANOTHER_DIGEST_KEY in stack.cli("tenant", "list", check=False).stderr
    assert (
        stack.python("from console.serving import install; print(install.is_migrated())") == "False"
    )
    stack.env |= ENVIRONMENT
    assert "acme" in stack.cli("tenant", "list").stdout


def test_a_restore_replaces_the_fingerprint_of_an_empty_install(make_stack, tmp_path):
    old, new = (make_stack(serve=False, env={"PRATIQUE_SECRET_KEY": k}) for k in (FIRST, SECOND))
    old.cli("tenant", "create", "acme")
    old.cli("backup", tmp_path / "backup")
    new.cli("tenant", "list")
    new.env["PRATIQUE_SECRET_KEY"] = FIRST
    new.cli("restore", tmp_path / "backup")
    assert new.cli("tenant", "list").stdout == "acme\n"
    new.env["PRATIQUE_SECRET_KEY"] = SECOND
    assert ANOTHER_SECRET in new.cli("tenant", "list", check=False).stderr


def test_a_lost_secret_is_given_up_only_on_purpose_and_on_record(start, use, acme):
    start(FIRST)
    connect(acme)
    use(SECOND)
    with pytest.raises(CommandError, match="--old-key-is-lost"):
        cli("secret reset")
    assert "Deleted the connector out of the tenant acme." in cli("secret reset --old-key-is-lost")
    assert AuditEvent.objects.filter(tenant=acme.tenant, action="tenant.secret_reset").count() == 1
    assert cli("tenant list") == "acme\n"
    with pytest.raises(ImproperlyConfigured, match=ANOTHER_SECRET):
        start(FIRST)


def test_the_audit_log_is_sealed_again_after_a_lost_key_and_still_shows_a_change(start, use, acme):
    start(FIRST)
    chain.seal_new()
    use(SECOND)
    cli("secret reset --old-key-is-lost")
    chain.seal_new()

    assert "intact" in cli("audit verify")
    last = json.loads(cli("audit export --tenant acme").splitlines()[-1])
    assert (last["action"], last["detail"]["chain_signed_again"]) == ("tenant.secret_reset", True)
    AuditHead.objects.update(seal="0" * 64)
    assert chain.verify(acme.tenant.id).faults
