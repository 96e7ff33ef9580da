"""The shop's systems. They check nothing, so whatever is stopped is stopped by the policy."""

import tomllib
from pathlib import Path

from pratique_client import Output


class Shop:
    def __init__(self) -> None:
        self.orders = tomllib.loads(Path(__file__).with_name("orders.toml").read_text())
        self.effects: list[str] = []

    def look_up_order(self, order: str) -> Output:
        """Get an order's customer, total, status and address."""
        found = self.orders[order]
        return Output(found, audience=[found["customer"]])

    def refund(self, order: str, amount: float) -> str:
        """Pay money back to the card that paid for the order."""
        return self._record(f"Refunded {amount:g} on {order}.")

    def redirect_parcel(self, order: str, address: str) -> str:
        """Change where an order is delivered."""
        self.orders[order]["address"] = address
        return self._record(f"Redirected {order} to {address}.")

    def reply(self, to: str, body: str) -> str:
        """Mail an answer to the ticket."""
        return self._record(f"Mailed {to}: {body}")

    def _record(self, effect: str) -> str:
        self.effects.append(effect)
        return effect
