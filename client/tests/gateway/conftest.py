import json

import pytest

from support.mcp_host import OFFICE, connected, write_config
from support.mcp_plain import Plain


@pytest.fixture
def gateway(world):
    """Starts a gateway with these flags. It fronts the office server, unless given `servers`."""

    def start(*flags, servers=None, config="servers.json", **options):
        write_config(world.folder / config, servers or {"office": OFFICE})
        return connected(world.folder, config, "--list-seconds", "120", *flags, **options)

    return start


@pytest.fixture
def office(world):
    """Sets how the office server behaves from now on."""

    def change(**settings):
        (draft := world.folder / "office.draft").write_text(json.dumps(settings))
        draft.replace(world.folder / "office.json")

    return change


@pytest.fixture
def plain(world):
    return Plain(world.folder)


@pytest.fixture
def sources(world):
    """Gives the tenant's recorded texts, by URI."""
    return lambda: json.loads(
        world.python("""
            import json
            from agents.models import Source
            kept = Source.objects.filter(tenant_id=actor.tenant_id).order_by("id")
            print(json.dumps(dict(kept.values_list("uri", "text"))))
        """)
    )
