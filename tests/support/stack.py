"""A real install for a test: `pratique serve` and `pratique worker`, with their own data."""

import fcntl
import json
import os
import secrets
import shutil
import subprocess
import sys
import textwrap
import threading
from contextlib import ExitStack
from functools import cached_property
from types import SimpleNamespace

import httpx
import pytest

from console.serving.process import Process
from tests.support.services import Services
from tests.support.waiting import eventually, free_port


class Stack:
    """A home and a database of the run's kind. `template` is a migrated stack to copy."""

    def __init__(self, folder, *, template=None, env=None):
        self.folder = folder
        self.home = folder / "home"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.command = [sys.executable, "-m", "console"]
        self.server = self.worker = self.database = None
        self.cleanup = ExitStack()
        self.env = {
            **os.environ,
            "DJANGO_SETTINGS_MODULE": "console.settings",
            "PRATIQUE_HOME": str(self.home),
            "PRATIQUE_SWEEP_SECONDS": "1",
        }
        self.env.pop("DJANGO_ALLOW_ASYNC_UNSAFE", None)
        self._lock = threading.Lock()
        if services := Services.current():
            self.database = f"stack_{secrets.token_hex(6)}"
            source = template.database if template else "template0"
            services.sql(f"CREATE DATABASE {self.database} TEMPLATE {source}")
            self.cleanup.callback(services.sql, f"DROP DATABASE {self.database} WITH (FORCE)")
            self.env["DATABASE_URL"] = services.database_url(self.database)
            self.env["REDIS_URL"] = services.new_redis_url()
        elif template:
            shutil.copytree(template.home, self.home)
        self.env.update(env or {})

    @property
    def log(self):
        """All that the server and the worker have printed."""
        path = self.folder / "log"
        return path.read_text() if path.exists() else ""

    def spawn(self, *arguments, until):
        """Start a `pratique` command, and return its `Process` once it has printed `until`."""
        seen = len(self.log)
        with (self.folder / "log").open("a") as log:
            process = Process(
                [*self.command, *arguments], env=self.env, cwd=self.folder, stdout=log, stderr=log
            )
        self.cleanup.callback(process.kill)
        eventually(lambda: until in self.log[seen:] or not process.running, timeout=120)
        assert process.running, self.log
        return process

    def start_server(self, *flags):
        arguments = ["serve", "--port", str(self.port), "--no-worker", *flags]
        self.server = self.spawn(*arguments, until="is running at")

    def kill_server(self):
        self.server.kill()
        eventually(self._port_is_closed)

    def restart_server(self):
        self.kill_server()
        self.start_server()

    def start_worker(self):
        self.worker = self.spawn("worker", until="worker is ready")
        return self.worker

    def kill_worker(self):
        """SIGKILL: it gets no chance to finish anything."""
        self.worker.kill()

    def cli(self, *arguments, input=None, check=True):
        """Run a `pratique` command to its end, and return the `CompletedProcess`."""
        done = subprocess.run(
            [*self.command, *map(str, arguments)],
            env=self.env,
            cwd=self.folder,
            input=input,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert not (check and done.returncode), done.stderr
        return done

    def python(self, code):
        """Run code with Django set up on this stack's database, and return what it printed."""
        with self._lock:
            print(json.dumps(textwrap.dedent(code)), file=self._shell.stdin, flush=True)
            output, error = json.loads(self._shell.stdout.readline())
        assert not error, error
        return output.strip()

    def tenant(self, slug=None):
        return Tenant(self, slug or f"t-{secrets.token_hex(4)}")

    @cached_property
    def _shell(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        process = Process([sys.executable, "-m", "tests.support.shell"], env=self.env, **pipes)
        self.cleanup.enter_context(process.child)
        self.cleanup.callback(process.kill)
        return process.child

    def _port_is_closed(self):
        try:
            httpx.get(f"{self.url}/healthz", trust_env=False)
        except httpx.TransportError as error:
            return isinstance(error, httpx.ConnectError)
        return False


class Tenant:
    """A new tenant in a stack."""

    def __init__(self, stack, slug):
        self.stack = stack
        self.slug = slug
        self.id = stack.python(f"""
            from agents.identity.tenants import create_tenant
            print(create_tenant(slug={slug!r}).id)
        """)

    def python(self, code):
        """As `Stack.python`, with `actor` as this tenant's operator."""
        prelude = f"from agents.actors import Actor; actor = Actor.operator({self.id!r})\n"
        return self.stack.python(prelude + textwrap.dedent(code))

    def key(self, role="agent", name=None):
        return self.python(f"""
            from agents.identity.keys import create_key
            print(create_key(actor=actor, role={role!r}, name={name or role!r})[1])
        """)

    def api(self, role="agent", name=None):
        client = httpx.Client(
            base_url=f"{self.stack.url}/api/v1",
            headers={"Authorization": f"Bearer {self.key(role, name)}"},
            timeout=30,
            trust_env=False,
        )
        self.stack.cleanup.callback(client.close)
        return client

    def labels(self, toml):
        self.python(f"""
            from agents.policy.file import read_policy
            from agents.policy.importing import import_policy
            import_policy(actor=actor, file=read_policy({toml.encode()!r}))
        """)

    def login(self, *roles, name=None):
        """A new console login, with all three roles unless some are given: (username, password)."""
        username, password = f"u-{secrets.token_hex(4)}", secrets.token_hex(12)
        roles = roles or ("reviewer", "admin", "security")
        self.python(f"""
            from django.contrib.auth.hashers import PBKDF2PasswordHasher
            from agents.identity.members import add_member
            from agents.models import Person
            quick = PBKDF2PasswordHasher().encode({password!r}, "salt", iterations=1)
            person = Person.objects.create(username={username!r}, password=quick)
            add_member(actor=actor, name={name or username!r}, roles={roles!r}, person=person)
        """)
        return username, password

    def sign_in(self, page, *roles, name=None):
        """Sign a Playwright page in through the console's form, as a new login."""
        username, password = self.login(*roles, name=name)
        page.goto(self.stack.url)
        page.fill("input[name=login]", username)
        page.fill("input[name=password]", password)
        with page.expect_navigation():
            page.press("input[name=password]", "Enter")
        return username


@pytest.fixture(scope="session")
def _template(tmp_path_factory):
    """The run's one migrated database. The first of xdist's workers to need it makes it."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "template"
    folder.mkdir(exist_ok=True)
    name = folder / "database.json"
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not name.exists():
            template = Stack(folder)
            template.cli("migrate")  # Django's own command, which ties it to no secret
            name.write_text(json.dumps(template.database))
    return SimpleNamespace(home=folder / "home", database=json.loads(name.read_text()))


def _build(cleanup, folder, template, *, serve=True, worker=True, env=None):
    stack = Stack(folder, template=template, env=env)
    cleanup.enter_context(stack.cleanup)
    if serve:
        stack.start_server()
        if worker:
            stack.start_worker()
    return stack


@pytest.fixture(scope="session")
def stack(tmp_path_factory, _template):
    """Shared by the whole run: take a new `.tenant()`, and use `make_stack` to kill things."""
    with ExitStack() as cleanup:
        yield _build(cleanup, tmp_path_factory.mktemp("stack"), _template)


@pytest.fixture
def make_stack(tmp_path_factory, _template):
    """make_stack(serve=True, worker=True, env=None, migrated=True): a stack for this test alone."""
    with ExitStack() as cleanup:

        def make(*, migrated=True, **options):
            folder = tmp_path_factory.mktemp("stack")
            return _build(cleanup, folder, _template if migrated else None, **options)

        yield make


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and isinstance(shared := getattr(item, "funcargs", {}).get("stack"), Stack):
        report.sections.append(("End of the stack's log", shared.log[-6000:]))
    return report
