import getpass
import json
import shlex
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser
from django.db import transaction

from agents import packs
from agents.actors import Actor
from agents.identity.keys import create_key
from agents.identity.tenants import create_tenant
from agents.insights.replay.report import counted
from agents.models import Person, Role, Tenant
from agents.policy import stored
from agents.policy.exporting import version_of
from agents.policy.file import read_policy
from agents.policy.importing import import_policy
from console.management import base

HOOK_HOSTS = ("claude-code", "codex", "gemini", "cursor")
MCP = "mcp"


class Command(base.Command):
    help = "Make the tenant, keys and labels that a host needs, and print how to connect it."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("host", choices=[*HOOK_HOSTS, MCP], help="a coding agent, or mcp for the gateway")
        add("--tenant", help="created if new; default: the only one, or a new one named default")
        add("--user", help="whom the host works for; default: your login name")
        add(
            "--pack",
            action="append",
            default=[],
            metavar="NAME[=SERVER]",
            help="also label an MCP server's tools; give SERVER if your name for it is another",
        )
        add("--servers", type=_path, metavar="FILE", help="for mcp: the file of your MCP servers")
        add("--workspace", type=_path, metavar="FOLDER", help="for mcp: where edits need no review")

    def run(self, **options: Any) -> None:
        host, servers, workspace = options["host"], options["servers"], options["workspace"]
        if host == MCP and not servers:
            raise CommandError("Name the file that lists your MCP servers, with --servers FILE.")
        if host != MCP and (servers or workspace):
            raise CommandError("--servers and --workspace go with mcp. A hook needs neither.")
        user = getpass.getuser() if options["user"] is None else options["user"]
        wanted = options["pack"] if host == MCP else [host, *options["pack"]]
        with transaction.atomic():
            tenant, notes = _tenant(options["tenant"])
            actor = Actor.operator(tenant.id)
            notes += [_label(actor, each) for each in wanted]
            variables = _connection(actor, host, user)
        for line in notes:
            self.note(line)
        self.note(f"Made two keys for {user}, shown only now. Any earlier keys still work.")
        self.note(f"`pratique serve` must be running at {settings.PUBLIC_URL}.")
        if host == MCP:
            self.note(
                "Install the client with its `mcp` extra. In the host's settings for your account, "
                f"not a project's, put this in place of the servers that {servers} lists:"
            )
            self.say(_gateway_entry(variables, user, servers, workspace))
        else:
            self.note(f"Install the client, and run this where {host} runs:")
            words = [f"{name}={shlex.quote(value)}" for name, value in variables.items()]
            install = shlex.join(["pratique-hook", "install", host, f"--user={user}"])
            self.say(" ".join([*words, install]))


def _path(text: str) -> Path:
    return Path(text).expanduser().resolve()


def _tenant(slug: str | None) -> tuple[Tenant, list[str]]:
    """Find or create the tenant. Also return what to say of it."""
    found = list(Tenant.objects.all() if slug is None else Tenant.objects.filter(slug=slug))
    if len(found) > 1:
        raise CommandError("There are several tenants. Name one with --tenant.")
    if found:
        return found[0], [f"Using the tenant {found[0].slug}."]
    tenant = create_tenant(slug="default" if slug is None else slug)
    notes = [f"Created the tenant {tenant.slug}."]
    if Person.objects.exists():  # otherwise `serve` makes a first login, with a role in it
        invite = f"pratique person invite --tenant {tenant.slug} --role admin --name NAME"
        notes.append(f"To open it in the console: {invite}")
    return tenant, notes


def _label(actor: Actor, wanted: str) -> str:
    """Import a pack's labels for the tools that have none, and return what to say of that."""
    name, _, server = wanted.partition("=")
    pack, prefix, policy = packs.named(name), f"{server or name}__", stored.current(actor.tenant_id)
    if new := [tool for tool in pack.tools if prefix + tool not in policy.tools]:
        file = read_policy(pack.as_toml(prefix, without=policy.tools.keys()).encode())
        import_policy(actor=actor, file=file, if_version=version_of(policy))
    kept = len(pack.tools) - len(new)
    done = f"Labelled {counted(len(new), 'tool')} from the pack {name}"
    return f"{done}, and kept {counted(kept, 'label')} that you had." if kept else f"{done}."


def _connection(actor: Actor, host: str, user: str) -> dict[str, str]:
    """Make the keys. Each user gets an agent of their own, as its key can read all its runs."""
    _, app = create_key(actor=actor, role=Role.APP, name=host, user=user, scopes=["approvals"])
    _, agent = create_key(actor=actor, role=Role.AGENT, name=f"{host}-{user}")
    return {"PRATIQUE_URL": settings.PUBLIC_URL, "PRATIQUE_KEY": agent, "PRATIQUE_APP_KEY": app}


def _gateway_entry(env: dict[str, str], user: str, servers: Path, workspace: Path | None) -> str:
    values = ["--plan-value", f"workspace={workspace}"] if workspace else []
    entry = {"command": "pratique-mcp", "args": [str(servers), f"--user={user}", *values]}
    return json.dumps({"mcpServers": {"pratique": entry | {"env": env}}}, indent=2)
