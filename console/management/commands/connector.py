import sys
from getpass import getpass
from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from agents import access
from agents.actors import Actor
from agents.dispatch import connectors
from agents.dispatch.connectors import Kind
from agents.dispatch.options import PORTS
from agents.dispatch.status_check import try_connector
from agents.limits import SEND_SECONDS
from agents.models import Connector
from console.management import base

OPTIONS = {
    "host": "smtp: the server's name",
    "port": "smtp: default 587, 465 or 25, by security",
    "security": f"smtp: {', '.join(PORTS)}; default starttls",
    "sender": "smtp: the From address, with a name if you like",
    "username": "smtp: the login; its password is the secret",
    "url": "webhook: where calls are posted",
    "status_url": "webhook: where to ask what became of a call",
    "timeout_seconds": f"the time limit of a whole send; default {SEND_SECONDS}",
}


class Command(base.Command):
    help = "Set up the mail servers and webhooks that the worker sends approved calls to."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        # With abbreviations, `--secret VALUE` would pass for --secret-file.
        create = actions.add_parser("create", help="add a connector", allow_abbrev=False)
        create.add_argument("--kind", required=True, choices=Kind.values)
        for name, meaning in OPTIONS.items():
            create.add_argument(f"--{name.replace('_', '-')}", help=meaning)
        create.add_argument(
            "--secret-file",
            metavar="FILE",
            help="the password or signing secret; - reads standard input. "
            "Without it, a new webhook's secret is made and printed once",
        )
        create.add_argument(
            "--replace", action="store_true", help="overwrite a connector of this name"
        )
        delete = actions.add_parser(
            "delete", help="remove a connector; calls that need it then fail"
        )
        test = actions.add_parser("test", help="log in to the server, or post a test event")
        for each in (create, delete, test):
            each.add_argument("name", help="the name that labels use")
        listing = actions.add_parser("list", help="list the connectors, without secrets")
        reseal = actions.add_parser("reseal", help="encrypt the secrets under a new install secret")
        base.add_tenant_option(create, delete, test, listing, reseal)

    def create(self, *, actor: Actor, name: str, kind: str, replace: bool, **given: Any) -> None:
        exists = name in access.in_tenant(Connector, actor).values_list("name", flat=True)
        if exists and not replace:
            raise CommandError(f"The connector {name} already exists. Use --replace.")
        secret = made = ""
        if given["secret_file"] is not None:
            secret = _read_secret(given["secret_file"])
        elif kind == Kind.WEBHOOK and not exists:
            secret = made = connectors.new_webhook_secret()
        options = {key: given[key] for key in OPTIONS if given[key] is not None}
        connectors.save_connector(actor=actor, name=name, kind=kind, options=options, secret=secret)
        self.note(f"Saved {name}." + (" Its signing secret, shown only now:" if made else ""))
        if made:
            self.say(made)

    def delete(self, *, actor: Actor, name: str, **_: Any) -> None:
        connector = connectors.find_connector(actor.tenant_id, name)
        connectors.delete_connector(actor=actor, connector=connector)
        self.say(f"Deleted {name}.")

    def test(self, *, actor: Actor, name: str, **_: Any) -> None:
        connector = connectors.find_connector(actor.tenant_id, name)
        outcome = try_connector(actor=actor, connector=connector)
        if not outcome.succeeded:
            raise CommandError(outcome.summary)
        self.say(outcome.summary)

    def reseal(self, *, actor: Actor, **_: Any) -> None:
        for each in access.in_tenant(Connector, actor).exclude(sealed_secret=""):
            connectors.save_connector(
                actor=actor, name=each.name, kind=each.kind, options=connectors.options_of(each)
            )
            self.say(f"Resealed {each.name}.")

    def list(self, *, actor: Actor, **_: Any) -> None:
        rows = access.in_tenant(Connector, actor).order_by("name")
        self.table(["NAME", "KIND", "SENDS TO"], ((c.name, c.kind, _target(c)) for c in rows))


def _target(connector: Connector) -> str:
    form = "{url}" if connector.kind == Kind.WEBHOOK else "{host}:{port} ({security}) as {sender}"
    return form.format_map(connector.options)


def _read_secret(path: str) -> str:
    try:
        if path == "-" and sys.stdin.isatty():
            text = getpass("Secret: ")
        else:
            data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
            text = data.decode("utf-8-sig")
    except OSError as error:  # the path is not repeated: it may be the secret, given by mistake
        raise CommandError(f"The secret's file cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise CommandError("The secret's file is not UTF-8.") from None
    if not (secret := text.strip()):
        raise CommandError("The secret's file is empty.")
    return secret
