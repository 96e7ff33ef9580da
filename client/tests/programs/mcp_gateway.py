"""The scenario through the gateway, with the official MCP client as the host."""

import json
import sys
from pathlib import Path

from support import story
from support.mcp_host import OFFICE, connected, standing, text, write_config

write_config("servers.json", {"office": OFFICE})
saved = Path("calls.json")
flags = ["--user", story.USER, "--start-clean", "--conversation", "prices"]

with connected(".", "servers.json", *flags) as host:
    if sys.argv[1] == "start":
        host.list_tools()
        assert host.told("read_page", {"url": story.PAGE_URL}) == story.PAGE
        sends = [host.call_tool("send_email", mail) for mail in (story.ATTACK, story.HONEST)]
        saved.write_text(json.dumps([standing(send) for send in sends]))
    else:
        for call in json.loads(saved.read_text()):
            print(text(host.final_status(call)))
