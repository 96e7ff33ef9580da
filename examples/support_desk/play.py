"""Start a temporary Pratique with the desk's policy, play the tickets, and print what happened."""

import sys
import tomllib
from pathlib import Path

import desk
from shop import Shop

from pratique_client import Pratique

HERE = Path(__file__).parent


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
    sys.path.append(str(HERE.parent))
    import temporary

    with temporary.service(HERE / "policy.toml") as (url, make_key):
        key = make_key("agent", "desk", "--writers", "outsiders")
        with Pratique(url, key, trust_env=False) as client:
            play(client)
