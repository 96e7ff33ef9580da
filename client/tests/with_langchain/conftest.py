from functools import partial

import pytest

from support.graphs import Agent


@pytest.fixture
def pratique(world):
    return world.client()


@pytest.fixture
def build(pratique):
    return partial(Agent, pratique)


@pytest.fixture(params=["sync", "async"])
def either(request, build):
    return partial(build, awaited=request.param == "async")
