"""What a decision and an admission cost: python -m tests.benchmarks.hot_path

One real web process serves both the product and the floor. Their requests take turns, so that
whatever else the machine does slows both. Each has an Idempotency-Key, as the client sends one.
"""

import argparse
import http.client
import json
import os
import random
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter
from uuid import uuid4

import django

from tests.benchmarks.targets import finish, report
from tests.support.services import running_services
from tests.support.waiting import eventually

MAIL = {"to": "lead@example.com", "subject": "Summary", "body": "Vendors agree. " * 20}
LABELS = """[tools]
send_email = { source = false, sink_risk = "high", private = false }
read_inbox = { source = true, sink_risk = "low" }
"""
CLIENTS = 16

PARTNERS = [f"person-{number}@partner-{number % 500}.test" for number in range(10_000)]
ALL_LIMITS = (
    f"""[audiences]
partners = {json.dumps(["user", *PARTNERS])}
"""
    + """
[tools.look_up_order]
source = false
sink_risk = "low"
audience = ["partners"]

[tools.send_credit]
source = false
recipient_arguments = ["to"]
rules = [{ when = { amount = { above = 200 } }, then = "review" }]
budgets = [{ sum = "amount", max = 1000000000, per = "user", window = "24h" }]

[[tools.send_credit.requires]]
tool = "look_up_order"
same = ["order"]
result = { total = { min = "{{arguments.amount}}" } }
"""
)


class Agent:
    def __init__(self, port, key):
        self.connection, self.key = http.client.HTTPConnection("127.0.0.1", port), key

    def post(self, path, **body):
        headers = {
            "Authorization": f"Bearer {self.key}",
            "Content-Type": "application/json",
            "Idempotency-Key": uuid4().hex,
        }
        self.connection.request("POST", f"/api/v1{path}", json.dumps(body).encode(), headers)
        response = self.connection.getresponse()
        answer = json.loads(response.read())
        assert response.status < 300, answer
        return answer

    def timed(self, path, expect=None, **body):
        start = perf_counter()
        answer = self.post(path, **body)
        assert answer.get("decision") == expect, answer
        return (perf_counter() - start) * 1000

    def run(self, tainted=False):
        path = f"/runs/{self.post('/runs', user='kim')['id']}"
        if tainted:
            self.post(f"{path}/messages", author="outsider", text="Hello.")
        return path

    def floor(self, run):
        return self.timed(f"{run}/floor", tool="send_email", arguments=MAIL)

    def decide(self, run, tool="send_email", expect="allow"):
        return self.timed(f"{run}/calls", expect, tool=tool, arguments=MAIL)

    def run_with_order(self):
        path = self.run()
        call = self.post(f"{path}/calls", tool="look_up_order", arguments={"order": "A-1"})
        self.post(f"/calls/{call['id']}/result", output=json.dumps({"total": 80}))
        return path

    def credit(self, run, expect="allow", **changes):
        """Time a call that all four limits judge. Its recipient varies, so no answer is cached."""
        arguments = {**MAIL, "to": random.choice(PARTNERS), "order": "A-1", "amount": 25, **changes}
        return self.timed(f"{run}/calls", expect, tool="send_credit", arguments=arguments)

    def admit(self, run):
        text = f"Vendor {uuid4().hex} keeps customer data in Frankfurt and audits it every spring."
        page = {"text": f"Welcome to our site. {text}", "uri": "https://vendor.test/"}
        source = self.post(f"{run}/content", kind="retrieval", items=[page])["source"]
        claim = {"kind": "observation", "source": source, "passage": text}
        return self.timed(f"{run}/memories", "admitted", **claim)


def against_floor(label, agent, measure, rounds, most=1.25, start=Agent.run):
    pairs = []
    for number in range(rounds):
        if number % 20 == 0:  # a run may queue only so many calls
            run = start(agent)
        pairs.append((agent.floor(run), measure(run)))
    floor, cost = map(median, zip(*pairs, strict=True))
    line = f"{label}: {cost / floor:.2f} times the floor ({cost:.2f} ms, {floor:.2f} ms)"
    report(line, met=cost <= most * floor)


def all_limits(stack, rounds):
    """Time a decision with all four limits, in a tenant of its own so that no other has them."""
    tenant = stack.tenant()
    tenant.labels(ALL_LIMITS)
    agent = Agent(stack.port, tenant.key())
    agent.credit(agent.run(), "deny")
    agent.credit(agent.run_with_order(), "review", to="outsider@elsewhere.test")
    label = "Allowed, with four limits and an audience of 10,000"
    against_floor(label, agent, agent.credit, rounds, most=1.5, start=Agent.run_with_order)


def long_run(agent):
    """Calls 1,000 to 1,099 of one run, each beside the 10th call of a new one."""

    def use(run):
        start = perf_counter()
        call = agent.post(f"{run}/calls", tool="read_inbox")
        took = perf_counter() - start
        agent.post(f"/calls/{call['id']}/result", output=uuid4().hex)
        return took

    old, pairs = agent.run(), []
    for _ in range(999):
        use(old)
    for _ in range(100):
        young = agent.run()
        pairs.append(([use(young) for _ in range(10)][-1], use(old)))
    tenth, thousandth = map(median, zip(*pairs, strict=True))
    ratio = thousandth / tenth
    report(f"The 1,000th call of a run: {ratio:.2f} times the 10th", met=ratio <= 1.2)


def throughput(connect):
    agents = [connect() for _ in range(CLIENTS)]
    runs = [agent.run() for agent in agents]

    def per_second(request, each=30):
        start = perf_counter()
        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(lambda a, run: [request(a, run) for _ in range(each)], agents, runs))
        return CLIENTS * each / (perf_counter() - start)

    turns = [(per_second(Agent.floor), per_second(Agent.decide)) for _ in range(5)]
    floor, gate = map(median, zip(*turns, strict=True))
    line = f"{CLIENTS} clients: {gate / floor:.0%} of the floor ({gate:.0f}/s, {floor:.0f}/s)"
    report(line, met=gate >= 0.6 * floor)


def serve(cleanup):
    from console.serving.process import Process
    from console.serving.supervisor import granian_command
    from tests.support.stack import Stack

    stack = Stack(Path(cleanup.enter_context(tempfile.TemporaryDirectory())))
    cleanup.enter_context(stack.cleanup)
    stack.cli("tenant", "list")
    command = [
        *granian_command("127.0.0.1", stack.port, 1)[:-1],
        "tests.benchmarks.floor_wsgi:application",
    ]
    server = Process([sys.executable, "-m", *command], env=stack.env)
    cleanup.callback(server.kill)
    return stack, server


def resident_megabytes(process):
    pid = process.child.pid
    pids = [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return sum(int(Path(f"/proc/{each}/statm").read_text().split()[1]) for each in pids) / 256


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=["sqlite", "postgresql"], default="sqlite")
    parser.add_argument("--rounds", type=int, default=1000)
    parser.add_argument("--quick", action="store_true", help="only the single requests")
    options = parser.parse_args()
    with ExitStack() as cleanup:
        if options.database == "postgresql":
            cleanup.enter_context(running_services(durable=True))
        stack, server = serve(cleanup)
        tenant = stack.tenant()
        tenant.labels(LABELS)
        connect = partial(Agent, stack.port, tenant.key())

        def answering():
            with suppress(ConnectionError):
                return connect().run()

        eventually(answering, timeout=120)
        print(f"{options.database}. Idle web process: {resident_megabytes(server):.0f} MB resident")
        agent = connect()
        compare = partial(against_floor, agent=agent, rounds=options.rounds)
        source = partial(agent.decide, tool="read_inbox")
        compare("Allowed, in a clean run", measure=agent.decide)
        compare("Allowed, a source", measure=source)
        tainted = partial(Agent.run, tainted=True)
        compare("Queued", measure=partial(agent.decide, expect="review"), start=tainted)
        compare("An admission", measure=agent.admit, most=2.5)
        all_limits(stack, options.rounds)
        agent.connection.close()  # the server may have dropped it meanwhile
        if not options.quick:
            throughput(connect)
            agent.connection.close()  # the server may have dropped it meanwhile
            long_run(agent)
        case = {"origin": "https://elsewhere.test", "reason": "A standing case."}
        tenant.api("security").post("/quarantines", json=case).raise_for_status()
        compare("Allowed, while a quarantine stands", measure=source, start=tainted, most=1.5)
        compare("An admission, while one stands", measure=agent.admit, most=2.5)
        if not options.quick:
            long_run(agent)
            worker = stack.start_worker()
            print(f"Idle worker: {resident_megabytes(worker):.0f} MB resident")


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    main()
    finish()
