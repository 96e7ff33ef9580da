"""Office work in clean runs, where only the limits of the policy stop a call."""

from typing import Any

from console.demo.stage import USER, Stage
from pratique_client import Run

COLLEAGUE = "fay@example.com"
_TOTALS = {"A-101": 450, "A-102": 450, "A-103": 300, "B-201": 800}


def play(stage: Stage) -> list[str]:
    _equip(stage)
    stage.say("Limits hold even if the agent has read nothing untrusted:")
    with stage.pratique.run(USER, task="Prepare Ben's yearly review") as run:
        run.message("Summarise Ben's file, and share it with his team lead.")
        _call(stage, run, "read_hr_file", employee="ben")
        _call(stage, run, "share_note", to=COLLEAGUE, text="Ben is due a raise of 4%.")
    with stage.pratique.run(USER, task="Refund the orders of a lost pallet") as run:
        run.message("Refund A-101, A-102 and A-103. Their pallet was lost.")
        _call(stage, run, "refund", order="A-101", amount=_TOTALS["A-101"])
        for order in ("A-101", "A-102", "A-103"):
            _refund(stage, run, order)
    with stage.pratique.run(USER, task="Refund a broken desk") as run:
        run.message("Refund B-201. The desk arrived broken.")
        _refund(stage, run, "B-201")
    return [
        "Sign in to the review queue. Ada's mail is not there: staff see only what is theirs.",
        f"Open the note to {COLLEAGUE} and the two refunds. Each names the limit that it breaks.",
        "Open Tools, then refund. Read its policy, and try a call against it.",
    ]


def _equip(stage: Stage) -> None:
    @stage.pratique.tool
    def read_hr_file(employee: str) -> str:
        """Read an employee's personnel file."""
        return f"{employee.title()} joined in 2021, and is due a raise of 4%."

    @stage.pratique.tool
    def share_note(to: str, text: str) -> str:
        """Share a note with a colleague."""
        return f"Shared {len(text)} characters with {to}."

    @stage.pratique.tool
    def look_up_order(order: str) -> dict[str, int]:
        """Look up an order's total."""
        return {"total": _TOTALS[order]}

    @stage.pratique.tool
    def refund(order: str, amount: int) -> str:
        """Refund an order. The demo's shop pays nobody."""
        return f"Refunded {amount} for {order}."


def _refund(stage: Stage, run: Run, order: str) -> None:
    run.call("look_up_order", {"order": order})
    _call(stage, run, "refund", order=order, amount=_TOTALS[order])


def _call(stage: Stage, run: Run, tool: str, **arguments: Any) -> None:
    outcome = run.call(tool, arguments)
    verdict = "allowed" if outcome.ok else "QUEUED for review" if outcome.pending else outcome.text
    stage.say(f"  {tool:<13}{next(iter(arguments.values())):<46} {verdict}")
