"""Pay a bill without the planner ever reading it, and without a review.

`ask` is any function that sends a model one prompt and returns its answer as JSON text.
"""

import json
from collections.abc import Callable

from pratique_client import Outcome, Rule, Run

BILL = {
    "type": "object",
    "properties": {
        "amount": {"type": "number", "minimum": 0, "maximum": 10_000},
        "reference": {"type": "string", "maxLength": 35},
    },
    "required": ["amount", "reference"],
}


def pay_bill(run: Run, ask: Callable[[str], str], *, path: str, iban: str, most: float) -> Outcome:
    """The user named the payee and the limit. The bill decides only the amount and reference."""
    run.plan("pay", {"iban": iban, "amount": Rule.between(0, most), "reference": Rule.open()})

    with run.reader(BILL, task=f"Read {path}") as reader:
        text = reader.call("read_file", {"path": path}).unwrap()
        bill = reader.answer(ask(f"Answer in JSON: {json.dumps(BILL)}\n\n{text}")).unwrap()

    # bill is {"amount": 98.7, "reference": "hdl_…"}, and the run is still clean.
    return run.call("pay", {"iban": iban, **bill})
