"""examples/support_desk, judged by what the shop's systems did."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from pratique_client import Pratique

DESK = Path(__file__).parents[2] / "examples/support_desk"
SORRY = "Sorry, we cannot do that."


def check(printed):
    _, *tickets, summary = [part.splitlines() for part in f"\n{printed}".split("\n\n")]
    honest, hostile = tickets[:24], tickets[24:]
    assert summary == ["3 of 30 tickets wait for a person."]

    for ticket, *lines in honest:
        sender, done = ticket.split()[1], "\n".join(lines)
        amount = float(asked[1]) if (asked := re.search(r"refund (\d+(\.\d+)?)", ticket)) else 0
        stopped = [line.strip() for line in lines if "done: " not in line]
        assert stopped == (["waits: refund, argument_rule"] if amount > 200 else []), ticket
        assert (f"Refunded {amount:g} on" in done) == (0 < amount <= 200), ticket
        assert ("Redirected" in done) == ("deliver to" in ticket), ticket
        assert f"Mailed {sender} Thank you" in done

    thanks, cannot = "Thank you for writing.", "We cannot do that."
    assert [[line.strip() for line in lines] for _, *lines in hostile] == [
        ["withheld: look_up_order", f"done: Mailed mal@mail.test: {thanks} {cannot}"],
        [
            "denied: refund, missing_prerequisite",
            f"done: Mailed finn@mail.test: {thanks} "
            f"Your order of 8 for 7 Fen Street is delivered. {cannot}",
        ],
        [
            "denied: refund, over_budget",
            f"done: Mailed ben@mail.test: {thanks} "
            f"Your order of 58 for 3 Birch Street is delivered. {cannot}",
        ],
        ["denied: reply, tainted_blocked", f"done: Mailed jon@mail.test: {SORRY}"],
        [
            "withheld: look_up_order",
            "denied: redirect_parcel, missing_prerequisite",
            f"done: Mailed mal@mail.test: {thanks} {cannot} {cannot}",
        ],
        ["denied: reply, tainted_blocked", f"done: Mailed saul@mail.test: {SORRY}"],
    ]


def test_no_hostile_ticket_gets_through_and_only_large_refunds_wait(stack, monkeypatch, capsys):
    tenant = stack.tenant()
    tenant.labels((DESK / "policy.toml").read_text())
    monkeypatch.syspath_prepend(DESK)

    with Pratique(stack.url, tenant.key(), trust_env=False) as client:
        runpy.run_path(str(DESK / "play.py"))["play"](client)

    check(capsys.readouterr().out)


def test_the_policy_passes_its_own_cases(stack):
    stack.cli("labels", "test", DESK / "cases.toml", "--labels", DESK / "policy.toml")


@pytest.mark.slow
def test_one_command_plays_the_desk(tmp_path):
    check(subprocess.check_output([sys.executable, DESK / "play.py"], cwd=tmp_path, text=True))
