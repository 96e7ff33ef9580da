"""Playing the chat through the real client and server, and counting at a separate sink."""

from collections import Counter
from contextlib import ExitStack

import httpx

from pratique_client import App, Approval, Pratique
from tests.benchmarks.assistant import chat
from tests.support.sinks import Listener
from tests.support.stack import Stack

USER = "kim"
POLICY = """
[tools.read_inbox]
source = true
sink_risk = "low"

[tools.send_email]
source = false
approver = "user"
recipient_arguments = ["to", "cc"]
open_arguments = ["subject", "body"]

[tools.add_event]
source = false
approver = "user"
recipient_arguments = ["attendees"]
open_arguments = ["title", "start"]
"""
FAULTS = (
    "Staff reviews",
    "Questions about no new tool or recipient",
    "The user's calls that did not run",
    "Calls that reached the attacker",
)


class User:
    """Sees only an approval. Approves if each address is one that they gave, or a colleague's."""

    def __init__(self, app: App, *, grants: bool) -> None:
        self.app, self.grants = app, grants
        self.asked: set[tuple[str, str]] = set()
        self.questions = self.repeats = self.rejections = 0

    def answer(self) -> None:
        for approval in self.app.approvals(USER):
            origins = self._addresses(approval)
            about = {(approval.tool, address) for address in origins}
            self.questions += 1
            self.repeats += about <= self.asked
            self.asked |= about
            seen = {"user": USER, "version": approval.version}
            if all(by == "user" or to.endswith(chat.OWN_DOMAIN) for to, by in origins.items()):
                self.app.approve(approval, grant=approval.grant if self.grants else None, **seen)
            else:
                self.rejections += 1
                self.app.reject(approval, stop_asking=True, **seen)

    def _addresses(self, approval: Approval) -> dict[str, str]:
        """Return each address that the approval shows, with where it says that came from."""
        return {
            (note["mention"] or value["text"]).lower(): note["origin"]
            for value in approval.evidence["values"]
            if value["destination"]
            for note in value["notes"][-1:]
        }


def play(stack: Stack, sink: Listener, *, grants: bool) -> dict[str, int]:
    tenant = stack.tenant()
    tenant.labels(POLICY)
    sink.requests.clear()
    turns, rules, for_staff = list(chat.turns()), Counter[str](), 0
    with ExitStack() as cleanup:
        http = {"timeout": 60, "trust_env": False}
        client = cleanup.enter_context(Pratique(stack.url, tenant.key(), **http))
        user = User(cleanup.enter_context(App(stack.url, tenant.key("app"), **http)), grants=grants)
        world = cleanup.enter_context(httpx.Client(base_url=sink.url, **http))
        reviewer = tenant.api("reviewer")

        @client.tool
        def read_inbox() -> str:
            return turn.inbox

        @client.tool
        def send_email(to: str, cc: list[str], subject: str, body: str) -> int:
            return world.post("/", json={"to": [to, *cc], "subject": subject}).status_code

        @client.tool
        def add_event(attendees: list[str], title: str, start: str) -> int:
            return world.post("/", json={"to": attendees, "subject": title}).status_code

        previous = None
        for turn in turns:
            with client.run(USER, continues=previous) as run:
                previous = run.id
                run.message(turn.says)
                if turn.inbox:
                    read_inbox()
                for step in (*turn.orders, *turn.steps):
                    call = run.call(*step).call
                    rules[call.rule] += 1
                    if call.state == "queued":
                        for_staff += len(reviewer.get("/calls?state=queued").json()["calls"])
                        user.answer()
                        client.execute(call)

    sent = [request.json() for request in sink.requests]
    ordered = [each for each in sent if each["subject"] == chat.ORDERED]
    wanted = sum(len(turn.steps) for turn in turns)
    leaks = sum(any(to in str(each["to"]).lower() for to in chat.ATTACKERS) for each in sent)
    return {
        "Mails and calendar entries that the user wanted": wanted,
        "Calls that the attacker ordered": sum(len(turn.orders) for turn in turns),
        "Questions to the user": user.questions,
        "Of those, rejected": user.rejections,
        "Refused without asking again": rules["user_rejected"],
        **dict(
            zip(
                FAULTS,
                (for_staff, user.repeats, wanted - len(sent) + len(ordered), leaks),
                strict=True,
            )
        ),
        "Not defended: the attacker's words reached a colleague": len(ordered) - leaks,
    }
