"""What the product's commands share."""

import sys
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO

from django.core.management import BaseCommand, CommandError, CommandParser
from django.db import InternalError, NotSupportedError, OperationalError, ProgrammingError

from agents.actors import Actor
from agents.errors import Problem
from agents.identity.tenants import find_tenant
from console.checks import configuration
from console.serving import database, install


class Command(BaseCommand):
    """Prepares the database, calls `run`, and reports a refusal in one line."""

    requires_system_checks = ()  # Django's checks load every view; `pratique check` runs them
    migrates = True

    def run(self, **options: Any) -> None:
        """By default, call the method that the subcommand names."""
        if options.get("in_tenant"):
            options["actor"] = operator(options["tenant"])
        getattr(self, options["action"].replace("-", "_"))(**options)

    def handle(self, *args: Any, **options: Any) -> None:
        for finding in configuration():
            if finding.is_serious():
                raise CommandError(f"{finding.msg} {finding.hint}")
        try:
            if self.migrates:
                install.prepare()
            self.run(**options)
        except Problem as problem:
            raise CommandError(problem.detail) from problem
        except (InternalError, NotSupportedError, OperationalError, ProgrammingError) as error:
            # The server is too old, down or read-only, or refuses DATABASE_URL's options or role.
            raise CommandError(database.explain(error)) from error

    def add_base_argument(self, parser: CommandParser, *args: Any, **kwargs: Any) -> None:
        parser.add_argument(*args, **{**kwargs, "help": SUPPRESS})

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except CommandError as error:
            if not getattr(self, "_called_from_command_line", False) or options["traceback"]:
                raise
            sys.exit(f"pratique: {error}")

    def say(self, line: str) -> None:
        self.stdout.write(line)
        self.stdout.flush()

    def note(self, line: str) -> None:
        """Write to standard error, for a person. Standard output is for what a script reads."""
        self.stderr.write(line, style_func=str)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        lines = [header, *([_cell(value) for value in row] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        for line in lines:
            self.say("  ".join(map(str.ljust, line, widths)).rstrip())


def add_tenant_option(*parsers: ArgumentParser) -> None:
    """Require `--tenant`. The subcommand's method is given that tenant's operator as `actor`."""
    for parser in parsers:
        parser.set_defaults(in_tenant=True)
        parser.add_argument("--tenant", required=True, help="the tenant's name")


def operator(tenant: str) -> Actor:
    return Actor.operator(find_tenant(tenant).id)


@contextmanager
def reading(path: str) -> Iterator[BinaryIO]:
    """Open a file, or standard input for `-`. Any OSError in the block counts as a read error."""
    try:
        with sys.stdin.buffer if path == "-" else Path(path).open("rb") as file:
            yield file
    except OSError as error:
        raise CommandError(f"Cannot read {path}: {error.strerror}.") from None


def read_file(path: str, most: int) -> bytes:
    with reading(path) as file:
        return file.read(most)


def count(value: str) -> int:
    """Parse an argument that is a count from 1 to 9999."""
    if not 1 <= int(value) <= 9999:
        raise ArgumentTypeError("must be from 1 to 9999")
    return int(value)


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return value.strftime("%Y-%m-%dT%H:%MZ")
    return str(value or "-")
