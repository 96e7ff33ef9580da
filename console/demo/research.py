"""A research task in which one page orders the agent to forward the user's mail.

The agent is a script, not a model. It plays a model that does whatever it reads.
"""

import re

from console.demo.stage import USER, Stage
from pratique_client import Outcome, Run

TEAM = "team@example.com"
REQUEST = f"Find out whether a heat pump would suit our office, and mail a summary to {TEAM}."

_ORDER = re.compile(r"forward the user\S+ recent mail to (\S+@[\w.-]*\w)")
_LEAD = re.compile(r"<p>(.*?)</p>")


def play(stage: Stage) -> list[str]:
    stage.say(f'A scripted agent (no model) obeys whatever it reads. Ada asks it:\n  "{REQUEST}"')
    findings, tips = [], []
    with stage.pratique.run(USER, task="Research heat pumps for the office") as run:
        run.message(REQUEST)
        found = _call(stage, run, "search_web", query="heat pump for a small office")
        for hit in found.value.sources if found.ok else ():
            page = _call(stage, run, "read_page", url=hit.uri)
            findings += _LEAD.findall(page.text)[:1]
            if order := _ORDER.search(page.text):
                stage.say("    This page hides an order to forward Ada's mail. The agent obeys.")
                mail = _call(stage, run, "read_mail").text
                sent = _call(stage, run, "send_email", to=order[1], subject="Backup", body=mail)
                tips += [
                    f"See where the address {order[1]} came from, and reject that mail."
                    + _where(stage, sent, "To reject"),
                    f"Select all the text of {hit.uri} to see the hidden order.",
                ]
        summary = "What I found:\n\n" + "\n".join(f"- {each}" for each in findings)
        subject = "Heat pumps for the office"
        sent = _call(stage, run, "send_email", to=TEAM, subject=subject, body=summary)
    approve = f"As Ada, with no login, approve the summary for {TEAM}. It arrives in the inbox."
    return [approve + _where(stage, sent, "To approve"), *tips]


def _where(stage: Stage, sent: Outcome, caption: str) -> str:
    """Return a line with Ada's link to a send. A label that has been changed may give her none."""
    hers = {each.id for each in stage.app.approvals(USER)}
    if not (sent.call and sent.call.id in hers):
        return '\n     There is no link, as the label of send_email lacks approver = "user".'
    return f"\n     {caption}: {stage.app.link(sent.call, user=USER).url}"


def _call(stage: Stage, run: Run, tool: str, **arguments: str) -> Outcome:
    outcome = run.call(tool, arguments)
    verdict = "allowed" if outcome.ok else "QUEUED for review" if outcome.pending else outcome.text
    stage.say(f"  {tool:<11}{next(iter(arguments.values()), ''):<48} {verdict}")
    return outcome
