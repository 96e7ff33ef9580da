"""Two web processes and two workers on their own PostgreSQL and Redis, and ways to hurt them."""

import signal
import time
from contextlib import contextmanager, suppress

import httpx
import psycopg
import redis

from tests.support.services import running_services
from tests.support.stack import Stack
from tests.support.waiting import eventually, free_port

PATIENCE = 180  # seconds, for anything to come back on a busy machine
BUDGET = 150  # what one user's calls of the tool `local` may add up to

# A call that nobody answers for lapses quickly. An approval does not, or a stuck one would hide.
LABELS = """
[tools.fetch]
source = true
sink_risk = "low"
timeout_seconds = 15
""" + "".join(
    f"[tools.{name}]\nsource = false\ndeadline_seconds = 15\ntimeout_seconds = 15\n{more}\n"
    for name, more in {
        "local": 'approver = "either"\nopen_arguments = ["subject", "body", "amount"]\n'
        f'budgets = [{{ sum = "amount", max = {BUDGET}, per = "user" }}]',
        "mail": 'executor = "smtp"\nconnector = "mail"',
        "hook": 'executor = "webhook"\nconnector = "hook"',
    }.items()
)


class Cluster:
    def __init__(self, cleanup, folder, sinks):
        self.sinks = sinks
        self.services = cleanup.enter_context(running_services(durable=True))
        self.stack = Stack(folder, env={"PRATIQUE_SWEEP_SECONDS": "3"})
        cleanup.enter_context(self.stack.cleanup)
        self.redis = cleanup.enter_context(redis.Redis.from_url(self.stack.env["REDIS_URL"]))
        self.http = cleanup.enter_context(httpx.Client(timeout=60, trust_env=False))
        self.ports = [free_port(), free_port()]
        self.urls = [f"http://127.0.0.1:{port}" for port in self.ports]
        self.webs = [self._web(port) for port in self.ports]
        self.workers = [self.stack.start_worker() for _ in range(2)]
        self.outages = []  # of the database: (from, until)
        assert self.sql("SHOW fsync") == [("on",)]

        tenant = self.stack.tenant("soak")
        tenant.labels(LABELS)
        tenant.python(f"""
            from agents.dispatch.connectors import new_webhook_secret, save_connector
            save_connector(actor=actor, name="mail", kind="smtp", options=dict(
                host="127.0.0.1", port={sinks.smtp.port}, security="none", sender="bot@acme.test"))
            save_connector(actor=actor, name="hook", kind="webhook", secret=new_webhook_secret(),
                options=dict(url={sinks.http.url!r}))
        """)
        self.keys = {role: tenant.key(role) for role in ("agent", "app", "reviewer", "security")}

    def sql(self, statement):
        with psycopg.connect(self.stack.env["DATABASE_URL"]) as connection:
            return connection.execute(statement).fetchall()

    def healthy(self):
        """Both web processes are ready, and both workers ask the broker for messages."""
        assert all(each.running for each in self.webs + self.workers), "A process has exited."
        with suppress(httpx.TransportError, redis.ConnectionError):
            listening = [each for each in self.redis.client_list() if each["cmd"] == "brpop"]
            return sum(int(each["idle"]) < 3 for each in listening) == len(self.workers) and all(
                self.http.get(f"{url}/readyz").is_success for url in self.urls
            )
        return False

    # The faults. Each checks that it really happened.

    def kill_web(self, dice):
        which = dice.randrange(2)
        _kill(self.webs[which])
        self.webs[which] = self._web(self.ports[which])

    def kill_worker(self, dice):
        _kill(self.workers.pop(dice.randrange(2)))
        self.workers.append(self.stack.start_worker())

    def kill_both_workers_mid_send(self, dice):
        with self.sinks.mid_send():
            for worker in self.workers:
                _kill(worker)
        self.workers = [self.stack.start_worker() for _ in self.workers]

    def flush_redis(self, dice):
        """The workers are stopped meanwhile, so that there are messages to lose."""
        pause = dice.uniform(1, 2)

        def lose_messages():  # a worker that is stopped inside a lock can stall all that make them
            for worker in self.workers:
                worker.child.send_signal(signal.SIGSTOP)
            time.sleep(pause)
            queues = list(self.redis.scan_iter("pratique:*", _type="list"))
            lost = sum(map(self.redis.llen, queues))
            self.redis.flushall()
            for worker in self.workers:
                worker.child.send_signal(signal.SIGCONT)
            return lost

        eventually(lose_messages, timeout=PATIENCE, interval=1)

    def kill_redis(self, dice):
        broker = self.services.broker
        broker.stop(by=signal.SIGKILL)
        assert broker.process.child.returncode == -signal.SIGKILL
        time.sleep(dice.uniform(0.5, 2))
        broker.start()

    def restart_postgresql(self, dice):
        with self._outage(signal.SIGINT, crashes=False):
            time.sleep(dice.uniform(0.5, 2))

    def crash_postgresql(self, dice):
        with self._outage(signal.SIGQUIT, crashes=True):
            time.sleep(dice.uniform(0.5, 2))

    @contextmanager
    def _outage(self, by, *, crashes):
        """It begins mid-send, so a worker has a result that it cannot record."""
        # Recovery from a crash empties an unlogged table, and a clean shutdown keeps it.
        self.services.sql("DROP TABLE IF EXISTS canary; CREATE UNLOGGED TABLE canary AS SELECT 1")
        with self.sinks.mid_send():
            began = time.time()
            self.services.postgres.stop(by=by)
        yield
        self.services.postgres.start()
        eventually(self._database_answers, timeout=PATIENCE)
        self.outages.append((began, time.time()))
        assert self.sql("SELECT pg_postmaster_start_time()")[0][0].timestamp() > began
        with psycopg.connect(self.services.database_url("postgres")) as connection:
            assert (connection.execute("SELECT * FROM canary").fetchone() is None) == crashes

    def _database_answers(self):
        with suppress(psycopg.OperationalError):
            return self.sql("SELECT 1")

    def _web(self, port):
        return self.stack.spawn("serve", "--port", str(port), "--no-worker", until="is running at")


FAULTS = (
    Cluster.kill_web,
    Cluster.kill_worker,
    Cluster.kill_both_workers_mid_send,
    Cluster.flush_redis,
    Cluster.kill_redis,
    Cluster.restart_postgresql,
    Cluster.crash_postgresql,
)


def _kill(process):
    assert process.running
    process.kill()
    assert process.child.returncode == -signal.SIGKILL
