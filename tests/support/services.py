"""A throwaway PostgreSQL and Redis on loopback, shared by all the processes of one test run."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import psycopg
import redis

from console.serving.process import Process
from tests.support.waiting import eventually, free_port

VARIABLE = "TEST_SERVICES_OF_PRATIQUE"  # how xdist's workers learn of them


class MissingProgram(Exception):
    pass


@dataclass
class Services:
    postgres_port: int
    redis_port: int
    password: str

    @classmethod
    def current(cls):
        return cls(**json.loads(os.environ[VARIABLE])) if VARIABLE in os.environ else None

    def database_url(self, name):
        return f"postgresql://postgres:{self.password}@127.0.0.1:{self.postgres_port}/{name}"

    def sql(self, statement):
        with psycopg.connect(self.database_url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def new_redis_url(self):
        """A Redis database that nothing else uses."""
        server = f"redis://:{self.password}@127.0.0.1:{self.redis_port}"
        with redis.Redis.from_url(server) as client:
            return f"{server}/{client.incr('databases')}"


class Server:
    """A program that a test can stop, and start again on the same port and data."""

    def __init__(self, command, options):
        self.command, self.options = command, options
        self.start()

    def start(self):
        self.process = Process(self.command, **self.options)

    def stop(self, by):
        """PostgreSQL takes SIGINT for a fast shutdown, and SIGQUIT for a crash."""
        self.process.stop(60, by)


@contextmanager
def running_services(durable=False):
    """Yields `Services` that also have `postgres` and `broker`, each a `Server`."""
    programs, redis_server = _postgres_programs(), shutil.which("redis-server")
    if not redis_server:
        raise MissingProgram("redis-server is not installed")
    services = Services(free_port(), free_port(), secrets.token_hex(16))
    # PostgreSQL refuses to run as root.
    user = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pratique-pg-")))
        (folder / "password").write_text(services.password)
        if user:
            shutil.chown(folder, "nobody")
            shutil.chown(folder / "password", "nobody")
        log = stack.enter_context((folder / "log").open("w"))
        options = {"cwd": folder, "stdout": log, "stderr": log, **user}
        initdb = "-D data -U postgres -A password --pwfile password -E UTF8 --no-locale --no-sync"
        subprocess.run([programs / "initdb", *initdb.split()], **options)
        flags = f"-D data -h 127.0.0.1 -p {services.postgres_port} -N 300 -c fsync={durable}"
        postgres = services.postgres = Server(
            [programs / "postgres", *flags.split(), "-c", "unix_socket_directories="], options
        )
        stack.callback(postgres.stop, by=signal.SIGQUIT)
        flags = f"--bind 127.0.0.1 --port {services.redis_port} --requirepass {services.password}"
        broker = services.broker = Server(
            [redis_server, *flags.split(), "--databases", "1024", "--save", ""], options
        )
        stack.callback(broker.stop, by=signal.SIGKILL)

        def answering():
            if not (postgres.process.running and broker.process.running):
                raise RuntimeError(f"A test server did not start:\n{(folder / 'log').read_text()}")
            try:
                services.sql("SELECT 1")
                return services.new_redis_url()
            except (psycopg.OperationalError, redis.ConnectionError):
                return False

        eventually(answering)
        if VARIABLE in os.environ:  # the test run's own, to which it returns
            stack.callback(os.environ.update, {VARIABLE: os.environ[VARIABLE]})
        os.environ[VARIABLE] = json.dumps(asdict(services))
        yield services


def _postgres_programs():
    if initdb := shutil.which("initdb"):
        return Path(initdb).resolve().parent
    if found := list(Path("/usr/lib/postgresql").glob("*/bin/initdb")):
        return max(found, key=lambda path: float(path.parts[-3])).parent
    raise MissingProgram("PostgreSQL (initdb) is not installed")


class Redis(Server):
    def __init__(self, folder):
        port = free_port()
        self.url = f"redis://127.0.0.1:{port}/0"
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
        super().__init__(command, {"cwd": folder, "stdout": subprocess.DEVNULL})

    def start(self):
        super().start()
        eventually(self._answers)

    def _answers(self):
        try:
            with redis.Redis.from_url(self.url) as client:
                return client.ping()
        except redis.ConnectionError:
            return False
