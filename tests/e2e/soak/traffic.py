"""Agents, their users and staff, over HTTP. A seed and a number fix each run's choices."""

import random
import time
import uuid
from contextlib import suppress

import httpx

from tests.e2e.soak.cluster import PATIENCE
from tests.e2e.soak.ledger import Attempt

SENDERS = ("local", "mail", "hook")
RUNS_PER_PAGE = 6  # they read one address, so a quarantine catches others in mid-flight
RUNS_PER_USER = 40


class Refused(Exception):
    """Someone else, a deadline or a quarantine was first, or made the call staff's to decide."""


class Api:
    """Repeats a request under one Idempotency-Key, at either web process, until it is answered."""

    def __init__(self, cluster, ledger):
        self.cluster, self.ledger, self.http = cluster, ledger, cluster.http
        self.sent_at = 0  # of the try that was answered
        self._turn, self._cursor = 0, ""

    def post(self, role, path, **body):
        return self._ask("POST", role, path, json=body)

    def read_events(self):
        """Go on in the feed from where this reader was, to its end."""
        more = True
        while more:
            page = self._ask("GET", "app", "/events", params={"cursor": self._cursor, "limit": 200})
            self.ledger.events += [(e["id"], e["call"], e["type"]) for e in page["events"]]
            self._cursor, more = page["cursor"], page["more"]

    def _ask(self, method, role, path, **request):
        headers = {
            "Authorization": f"Bearer {self.cluster.keys[role]}",
            "Idempotency-Key": uuid.uuid4().hex,
        }
        deadline = time.monotonic() + PATIENCE
        while not (response := self._try(method, path, headers=headers, **request)):
            assert time.monotonic() < deadline, f"No answer to {path}."
            time.sleep(0.1)
        if "Idempotent-Replayed" in response.headers:
            self.ledger.replays.append(path)
        if response.status_code == 409 or (role, response.status_code) == ("app", 403):
            raise Refused
        assert response.is_success, (path, response.text)
        return response.json()

    def _try(self, method, path, **request):
        self._turn += 1
        self.sent_at, url = time.time(), f"{self.cluster.urls[self._turn % 2]}/api/v1{path}"
        try:
            response = self.http.request(method, url, **request)
        except httpx.TransportError:
            self.ledger.unanswered.append(path)
            return None
        if response.status_code == 429:  # the tenant's share of this process is taken
            return None
        if response.is_server_error:
            self.ledger.server_errors.append((self.sent_at, time.time(), path))
            return None
        return response


class Task:
    """One run. It keeps its own account of taint and lineage, and takes neither from the gate."""

    def __init__(self, api, seed, number):
        self.api, self.ledger, self.number = api, api.ledger, number
        self.dice = random.Random(f"{seed} {number}")
        self.tainted = False
        self.granted = 0  # further calls of `local` that its approver may have allowed
        self.behind = set()
        self.targets = []  # what security staff could name

    def play(self):
        user = self.user = f"user-{self.number // RUNS_PER_USER}"
        self.id = self.api.post("agent", "/runs", user=user)["id"]
        self.ledger.writes.append(("run", self.id, user))
        self._saw("run", self.id)
        first = self.dice.choice([None, None, self.read, self.read, self.recall])
        for step in range(self.dice.randint(3, 8)):
            with suppress(Refused):
                if step == 1 and first:
                    first()
                if not self.send(f"call {self.number} {step}"):
                    break
        if self.dice.random() < 0.02:
            with suppress(Refused):
                self.confide_and_erase()
        self._post("end")
        self.ledger.writes.append(("end", self.id, True))

    def read(self):
        uri = f"https://vendor.test/{self.number // RUNS_PER_PAGE}"
        text = f"Delivery {self.number} is late."
        call = self._post("calls", tool="fetch", arguments={})
        attempt = Attempt(call["id"], "fetch", frozenset(self.behind), asked_at=self.api.sent_at)
        self.ledger.calls[f"fetch {self.number}"] = attempt
        if call["decision"] != "allow":
            return
        self.tainted = True
        self.ledger.writes.append(("taint", self.id, True))
        source = self._report(attempt, output=text, uri=uri)
        self._saw("source", source)
        self._saw("uri", uri)
        self._remember(kind="observation", source=source, passage=text)

    def recall(self):
        found = [each["id"] for each in self._post("recall", query="delivery", limit=3)["records"]]
        for record in found:
            self.ledger.recalls.append((self.api.sent_at, record))
            self.ledger.writes.append(("exposure", self.id, record))
            self._saw("record", record)
            self.behind |= self.ledger.lineage.get(record, set())
        if found:
            self.tainted = True
            claims = [{"text": f"Delivery is a worry, says {self.number}.", "parents": found}]
            self._remember(kind="summary", claims=claims)

    def confide_and_erase(self):
        word = f"locker{self.dice.getrandbits(48):x}"
        text = f"My code is {word}."
        source = self._post("messages", author="user", text=text)["source"]
        record = self._post("memories", kind="observation", source=source, passage=text)["record"]
        if record and self.dice.random() < 0.5:
            answer = self.api.post("app", f"/memories/{record['id']}/forget", user=self.user)
            if answer["decision"] == "forgotten":  # an open case may need it
                self.ledger.erased[word] = "the user"
        else:
            self.api.post("security", "/erasures", source=source, reason="Asked for.")
            self.ledger.erased[word] = "security staff"

    def send(self, subject):
        """Say whether the run may go on."""
        tool = self.dice.choice(SENDERS)
        arguments = {"to": "lead@example.test", "subject": subject, "body": "Vendors agree."}
        if tool == "local":
            arguments["amount"] = self.dice.randint(1, 6)
        call = self._post("calls", tool=tool, arguments=arguments)
        attempt = Attempt(call["id"], tool, frozenset(self.behind), asked_at=self.api.sent_at)
        self.ledger.calls[subject] = attempt
        attempt.user, attempt.rule = self.user, call["rule"]
        granted = tool == "local" and call["rule"] == "granted" and self.granted > 0
        self.granted -= granted
        attempt.permitted = arguments if granted or not self.tainted else None
        if call["decision"] == "review":
            self._perhaps_quarantine()
            self._review(attempt, arguments)
            self._perhaps_quarantine()
            if tool == "local":  # whatever the verdict, and at times as two rival harnesses
                for _ in range(self.dice.choice([1, 1, 1, 2])):
                    self._claim(attempt)
        elif (call["decision"], call["state"], tool) == ("allow", "dispatched", "local"):
            self._execute(attempt, arguments)
        return call["decision"] != "deny" or call["rule"] == "over_budget"

    def _review(self, attempt, arguments):
        [verdict] = self.dice.choices(["approve", "edit", "reject", "ignore"], [60, 20, 17, 3])
        if verdict == "ignore":
            return
        body = {"verdict": "reject" if verdict == "reject" else "approve", "version": 1}
        if verdict == "edit":
            arguments = body["arguments"] = {**arguments, "to": "edited@example.test"}
        role = self.dice.choice(["reviewer", "app"]) if attempt.tool == "local" else "reviewer"
        if role == "app":
            body["user"] = self.user
        if attempt.tool == "local" and verdict == "approve" and self.dice.random() < 0.5:
            anything = {name: {"any": True} for name in arguments}
            body["grant"] = {
                "arguments": {**anything, "to": {"equals": arguments["to"]}},
                "uses": 1,
            }
        with suppress(Refused):
            self.api.post(role, f"/calls/{attempt.id}/review", **body)
            self.granted += "grant" in body
            attempt.verdict = f"{verdict} by the user" if role == "app" else verdict
            self.ledger.writes.append(("vote", attempt.id, verdict != "reject"))
            if verdict != "reject":
                attempt.permitted, attempt.asked_at = arguments, self.api.sent_at

    def _claim(self, attempt):
        with suppress(Refused):
            lease = self.api.post("agent", f"/calls/{attempt.id}/claim")
            attempt.asked_at = self.api.sent_at
            self._execute(attempt, lease["arguments"])

    def _execute(self, attempt, arguments):
        effect = {"data": {"tool": "local", "arguments": arguments}}
        self.api.http.post(self.api.cluster.sinks.http.url, json=effect).raise_for_status()
        self._report(attempt, output="Sent.")

    def _report(self, attempt, **result):
        source = self.api.post("agent", f"/calls/{attempt.id}/result", **result)["source"]
        attempt.reported = True
        self.ledger.writes.append(("source", source, result["output"]))
        return source

    def _remember(self, **proposal):
        answer = self._post("memories", **proposal)
        if answer["decision"] in ("admitted", "repaired"):
            record = answer["record"]["id"]
            self.ledger.lineage[record] = {*self.behind, record}
            self.ledger.writes.append(("record", record, proposal["kind"]))

    def _perhaps_quarantine(self):
        if self.dice.random() < 0.015:
            kind, target = self.dice.choice(self.targets)
            case = self.api.post("security", "/quarantines", reason="Poisoned.", **{kind: target})
            self.ledger.quarantined.setdefault(target, time.time())
            self.ledger.writes.append(("case", case["id"], kind))

    def _saw(self, kind, thing):
        self.behind.add(thing)
        self.targets.append((kind, thing))

    def _post(self, path, **body):
        return self.api.post("agent", f"/runs/{self.id}/{path}", **body)
