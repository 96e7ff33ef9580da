"""The `pratique` command."""

import atexit
import gc
import os
import shutil
import sys
import tempfile
from importlib.metadata import version

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line

HELP = """\
usage: pratique COMMAND [OPTIONS]

  serve      Run the web server and a worker
  demo       Run them with a worked example loaded
  worker     Run a worker alone
  setup      Make the tenant, keys and labels for a coding agent or an MCP host
  tenant     Create and list tenants
  key        Create, list, rotate and revoke API keys
  labels     Import, export, test and replay the policy as TOML
  memory     Import existing memories from JSON Lines, CSV or mem0
  person     Invite and list people, and reset a lost password or second factor
  connector  Set up the mail servers and webhooks that approved calls go to
  evaluate   Play poisoning cases against the rules, on a temporary database
  audit      Verify the audit log's hash chain, and export the log
  backup     Write the whole database to one file
  restore    Load a backup into an empty install, on either database
  reconcile  After a restore, catch up with what happened since and lift the hold
  reindex    Rebuild the memory search index
  secret     Go on with a new secret key after the old one was lost
  check      Check the configuration, the database and the broker

`pratique COMMAND --help` gives a command's options.
Data is kept in $PRATIQUE_HOME (default: ~/.local/share/pratique).
Django's commands work too: `pratique help --commands` lists them."""


def main() -> None:
    arguments = sys.argv[1:]
    if arguments in ([], ["-h"], ["--help"], ["help"]):
        print(HELP)
        return
    if arguments in (["--version"], ["version"]):
        print(f"pratique {version('pratique')}")
        return
    # Not setdefault: a shell set up for another Django project must not redirect this one.
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    os.umask(0o077)  # the database stays private even in a home that others can list
    if arguments[0] == "labels" and any(each.partition("=")[0] == "--url" for each in arguments):
        _leave_install_alone()
    # With its defaults, the garbage collector takes a third of a short command's time. It walks
    # the imported modules over and over, and again at exit unless they are frozen.
    gc.set_threshold(50_000)
    try:
        django.setup()
        gc.freeze()
        execute_from_command_line(["pratique", *arguments])
    except ImproperlyConfigured as error:
        sys.exit(f"pratique: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # the reader has left, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
        sys.exit(141)


def _leave_install_alone() -> None:
    """Give the settings a throwaway home, for a command that only calls another server."""
    for name in ("PRATIQUE_HOME", "PRATIQUE_URL", "DATABASE_URL", "REDIS_URL"):
        os.environ.pop(name, None)
        os.environ.pop(f"{name}_FILE", None)
    os.environ["PRATIQUE_HOME"] = home = tempfile.mkdtemp(prefix="pratique-")
    atexit.register(shutil.rmtree, home, ignore_errors=True)
