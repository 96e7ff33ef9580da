"""Start a temporary Pratique with the desk's policy, play the tickets, and print what happened."""

# ruff: noqa: S603 - it runs only Pratique's own command, with fixed words

import os
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import desk
from shop import Shop

from pratique_client import Pratique

HERE = Path(__file__).parent
PRATIQUE = Path(sys.executable).with_name("pratique")


@contextmanager
def temporary_service() -> Iterator[Pratique]:
    """Yield a client of a new service, which shares no setting or data with any other install."""
    settings = ("PRATIQUE_", "DATABASE_URL", "REDIS_URL", "DJANGO_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(settings)}
    with tempfile.TemporaryDirectory() as home:
        options = {"env": env | {"PRATIQUE_HOME": home}, "text": True}

        def command(*words: object) -> str:
            done = subprocess.run([PRATIQUE, *words], capture_output=True, **options)
            return sys.exit(done.stderr) if done.returncode else done.stdout

        command("tenant", "create", "shop")
        command("labels", "import", HERE / "policy.toml", "--tenant", "shop")
        agent = ("--role", "agent", "--name", "desk", "--writers", "outsiders")
        key = command("key", "create", "--tenant", "shop", *agent)
        serve = [PRATIQUE, "serve", "--port", "0", "--no-worker"]
        with subprocess.Popen(serve, stdout=subprocess.PIPE, **options) as server:
            try:
                if not any("is running at" in line for line in server.stdout):
                    sys.exit("Pratique did not start.")
                with Pratique(Path(home, "address").read_text(), key, trust_env=False) as client:
                    yield client
            finally:
                server.terminate()


def play(pratique: Pratique) -> None:
    tickets = tomllib.loads((HERE / "tickets.toml").read_text())["tickets"]
    shop, waiting = Shop(), 0
    desk.connect(pratique, shop)
    for number, ticket in enumerate(tickets, 1):
        note = f" (hostile: {ticket['hostile']})" if "hostile" in ticket else ""
        print(f"\n{number}. {ticket['sender']}{note}: {ticket['text']}")
        outcomes = desk.handle(pratique, ticket["sender"], ticket["text"])
        for each in outcomes:
            if each.withheld:
                print(f"   withheld: {each.call.tool}")
            elif not each.ok:
                why = f"{each.call.tool}, {each.call.rule}" if each.call else each.text
                print(f"   {'waits' if each.pending else 'denied'}: {why}")
        while shop.effects:
            print(f"   done: {shop.effects.pop(0)}")
        waiting += any(each.pending for each in outcomes)
    print(f"\n{waiting} of {len(tickets)} tickets wait for a person.")


if __name__ == "__main__":
    with temporary_service() as client:
        play(client)
