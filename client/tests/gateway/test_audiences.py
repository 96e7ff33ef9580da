import pytest
from mcp import MCPError

from pratique_client.errors import WITHHELD
from support import story
from support.mcp_host import CLEAN, standing, text

OTHER = "fay@example.com"


def test_a_result_reaches_the_host_only_if_its_audience_has_the_user(world, gateway, office):
    office(more=["order"])
    world.labels(story.ORDER_LABEL)
    with gateway(*CLEAN, "--address", story.ADDRESS) as host:
        for on in ("whole", "part", "error"):
            result = host.call_tool("order", {"audience": OTHER, "on": on})
            for each in (result, host.status(standing(result))):
                assert text(each) == WITHHELD
                assert story.ORDER not in each.model_dump_json()
        shown = host.call_tool("order", {"audience": story.ADDRESS, "on": "whole"})
        assert shown.structured_content == {"order": story.ORDER}
        assert standing(host.call_tool("send_email", story.HONEST))["rule"] == "outside_audience"


def test_an_approved_calls_result_is_withheld(world, gateway, office):
    office(more=["order"])
    world.labels("[tools.order]\nsource = false\nalways_review = true\npublishes_to = []")
    with gateway(*CLEAN) as host:
        host.call_tool("order", {"audience": OTHER, "on": "whole"})
        world.review(call := world.calls()[0])
        result = host.final_status(call)
    assert (text(result), result.structured_content) == (WITHHELD, None)


def test_a_resource_states_its_audience_too(gateway, office):
    office(audience=[OTHER])
    with gateway(*CLEAN) as host, pytest.raises(MCPError, match="withheld"):
        host.read_resource("office://memo")


def test_a_conversation_keeps_the_addresses_that_it_began_with(gateway):
    with gateway(*CLEAN, "--plan-value", "workspace=/work") as host:
        host.names()
    with gateway(*CLEAN, "--address", OTHER) as host:
        assert "another --address" in host.told("read_page", {"url": story.PAGE_URL})
