"""A migration must do the same in every later release, and its work must show."""

import ast
import gzip
from pathlib import Path

import pytest

from agents.gate import urls
from agents.migrations import _addresses
from tests.e2e.releases.make import ENVIRONMENT
from tests.support.quarantine import OTHERS, SAME

ROOT = Path(__file__).parents[3]
# Django writes these into migrations, as they hold field classes and defaults.
MAY_IMPORT = {"agents.ids", "agents.models.base", "memory.models.search"}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


def test_no_migration_imports_code_that_a_later_release_may_change():
    imported = {name for path in ROOT.glob("*/migrations/*.py") for name in imports_of(path)}
    ours = {name for name in imported if name.split(".")[0] in ("agents", "memory", "console")}
    assert {name for name in ours if ".migrations" not in name} == MAY_IMPORT


@pytest.mark.parametrize(
    "uri", [*SAME, *OTHERS, "", "pratique:call/1", "http://[::1]:80", "http://["]
)
def test_the_upgrade_spells_an_address_as_this_release_does(uri):
    """If this fails, the stored page keys and watches no longer match, and need a migration."""
    origin, normal = _addresses.locate(uri)
    assert (origin, normal) == urls.locate(uri)
    assert _addresses.page_of(origin, normal) == urls.page_of(uri)
    assert _addresses.site_of(origin) == urls.site_of(origin)


def test_an_upgrade_says_why_the_start_takes_longer(make_stack):
    env = ENVIRONMENT | {"DATABASE_URL": ""}
    stack = make_stack(serve=False, migrated=False, env=env)
    stack.home.mkdir()
    released = Path(__file__).with_name("0.1.0") / "pratique.sqlite3.gz"
    (stack.home / "pratique.sqlite3").write_bytes(gzip.decompress(released.read_bytes()))

    first, second = (stack.cli("tenant", "list") for _ in range(2))

    assert "Upgrading the database" in first.stderr
    assert (first.stdout, second.stderr) == (second.stdout, "")
