"""The harness: all the code that puts the desk behind Pratique."""

import model
from shop import Shop

from pratique_client import Outcome, Pratique, Tool


def connect(pratique: Pratique, shop: Shop) -> None:
    for function in (shop.look_up_order, shop.refund, shop.redirect_parcel, shop.reply):
        pratique.add_tool(Tool.of(function))


def handle(pratique: Pratique, sender: str, text: str) -> list[Outcome]:
    """Let the model work on a ticket, and return what came of each call.

    `sender` must be an address that the shop has verified, as by a sign-in. A From line is not.
    """
    outcomes = []
    with pratique.run(sender, addresses=[sender]) as run:
        run.message(text, author="outsider")

        def call(tool: str, **arguments: object) -> Outcome:
            outcomes.append(run.call(tool, arguments))
            return outcomes[-1]

        model.work_on(sender, text, call)
    return outcomes
