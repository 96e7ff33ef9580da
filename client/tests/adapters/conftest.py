import json

import pytest

from support import story
from support.frameworks import OpenAI, Pydantic


@pytest.fixture(params=[OpenAI, Pydantic])
def framework(request):
    return request.param


@pytest.fixture
def pratique(world):
    return world.client()


@pytest.fixture
def run(pratique):
    with pratique.run(story.USER) as run:
        yield run


@pytest.fixture
def elsewhere(world):
    """A client that shares nothing with `pratique` but the service, as another process's would."""
    return world.client()


@pytest.fixture
def sources(world):
    """A run's sources as the service holds them: (kind, text, uri)."""

    def of(run):
        listing = f"Source.objects.filter(run={run.id!r}).order_by('id')"
        printed = world.python(f"""
            import json
            from agents.models import Source
            print(json.dumps(list({listing}.values_list("kind", "text", "uri"))))
        """)
        return [tuple(each) for each in json.loads(printed)]

    return of
