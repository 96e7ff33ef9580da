import json
import subprocess
from pathlib import Path

from support import story
from support.mcp_host import GATEWAY, OFFICE, write_config


def test_a_host_on_the_older_typescript_sdk_accepts_every_kind_of_answer(world, office):
    office(more=["picture"])
    world.labels('[tools.picture]\nsink_risk = "low"')
    write_config(world.folder / "servers.json", {"office": OFFICE})
    command = ["node", Path(__file__).with_name("older_host.mjs"), GATEWAY, "servers.json"]
    command += ["--list-seconds", "120"]
    done = subprocess.run(command, cwd=world.folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr

    answers = json.loads(done.stdout)
    assert [block["type"] for block in answers["picture"]["content"]] == ["image", "resource_link"]
    assert answers["send"]["_meta"]["pratique/call"]["state"] == "queued"
    assert answers["memo"]["contents"][0]["text"] == story.PAGE
    assert answers["brief"]["messages"][0]["content"]["text"] == story.PAGE
