"""The Dockerfile and the Compose file, without Docker: their commands run here as processes."""

import json
import os
import re
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
import yaml

from console.serving.process import Process
from tests.support.services import Services
from tests.support.waiting import free_port

ROOT = Path(__file__).parents[3]
COMPOSE = yaml.safe_load((ROOT / "compose.yaml").read_text())
SERVICES = COMPOSE["services"]
IMAGE = (ROOT / "Dockerfile").read_text().rpartition("\nFROM ")[2]


def instruction(name):
    return json.loads(re.search(rf"^{name} .*?(\[.*\])$", IMAGE, re.M)[1])


def test_the_build_context_is_all_that_the_wheel_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = project["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]
    kept = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M)
    assert set(kept) == {*needed, "pyproject.toml", "constraints.txt", project["project"]["readme"]}


@pytest.mark.parametrize("name", SERVICES)
def test_a_service_is_not_root_and_is_given_the_secrets_that_it_reads(name):
    service = SERVICES[name]
    user = service.get("user") if "image" in service else re.search(r"^USER (\w+)", IMAGE, re.M)[1]
    assert user not in (None, "root", "0")
    assert set(re.findall(r"/run/secrets/(\w+)", json.dumps(service))) == set(service["secrets"])
    assert set(service["secrets"]) <= set(COMPOSE["secrets"])


class Containers:
    """Only paths, host names and ports are changed, to ones of this test's own."""

    def __init__(self, folder, cleanup):
        self.folder, self.cleanup, self.database = folder, cleanup, Services.current()
        self.web_port, self.redis_port = free_port(), free_port()
        guide = (ROOT / "docs/operators/operating.md").read_text()
        script = re.search(r"```sh\n(mkdir -m 700 secrets.*?)```", guide, re.S)[1]
        subprocess.run(["sh", "-ec", script], cwd=folder, check=True)
        for secret in COMPOSE["secrets"].values():
            (path := folder / secret["file"]).write_text(self.local(path.read_text(), ""))

    def local(self, text, name):
        places = {
            "/run/secrets": f"{self.folder}/secrets",
            "/var/lib/pratique": f"{self.folder}/{name}",
            "/opt/pratique/bin:$PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "@postgres:5432/pratique": f"@127.0.0.1:{self.database.postgres_port}/composed",
            "@redis:6379": f"@127.0.0.1:{self.redis_port}",
            "0.0.0.0": "127.0.0.1",
            "$$": "$",
        }
        text = re.sub(r"\b8000\b", str(self.web_port), text)
        text = re.sub(r"\$\{PRATIQUE_URL:\?.*\}", "https://pratique.test", text)
        return re.sub("|".join(map(re.escape, places)), lambda found: places[found[0]], text)

    def prepared(self, name, command):
        env = dict(re.findall(r"^ENV (\w+)=(.*)", IMAGE, re.M))
        env |= SERVICES[name].get("environment", {})
        env = {key: self.local(value, name) for key, value in env.items()}
        env["PGPORT"] = str(self.database.postgres_port)
        return [self.local(word, name) for word in command], {"env": env, "cwd": self.folder}

    def start(self, name, *more):
        entrypoint = instruction("ENTRYPOINT") if "build" in SERVICES[name] else []
        command, options = self.prepared(name, entrypoint + SERVICES[name]["command"])
        process = Process([*command, *more], **options)
        self.cleanup.callback(process.kill)
        return process

    def healthy(self, name):
        own = SERVICES[name].get("healthcheck")
        kind, *words = own["test"] if own else ["CMD", *instruction("HEALTHCHECK")]
        command, options = self.prepared(name, words if kind == "CMD" else ["sh", "-c", *words])
        return subprocess.run(command, capture_output=True, **options).returncode == 0


@pytest.mark.postgresql
@pytest.mark.slow
def test_the_services_become_healthy_and_stop_cleanly(tmp_path, make_stack, eventually):
    with ExitStack() as cleanup:
        containers = Containers(tmp_path, cleanup)
        user, sql = SERVICES["postgres"]["environment"]["POSTGRES_USER"], containers.database.sql
        password = (tmp_path / "secrets/postgres_password").read_text().strip()
        sql(f"CREATE ROLE {user} LOGIN SUPERUSER PASSWORD '{password}'")  # as the image does
        sql(f"CREATE DATABASE composed TEMPLATE {make_stack(serve=False).database}")
        assert [name for name in SERVICES if containers.healthy(name)] == ["postgres"]

        redis = containers.start(
            "redis", "--bind", "127.0.0.1", "--port", str(containers.redis_port)
        )
        eventually(lambda: containers.healthy("redis"))
        web, worker = containers.start("web"), containers.start("worker")
        for name in ("worker", "web"):
            eventually(lambda name=name: containers.healthy(name), timeout=180)
        proxied = {"Host": "pratique.test", "X-Forwarded-Proto": "https", "X-Forwarded-For": "::1"}
        with httpx.Client(headers=proxied, follow_redirects=True, trust_env=False) as client:
            page = client.get(f"http://127.0.0.1:{containers.web_port}/", timeout=60)
        assert 'type="password"' in page.text

        worker.stop(grace=60)
        redis.stop()
        assert not containers.healthy("web")
        web.stop(grace=60)
        assert (web.child.returncode, worker.child.returncode) == (0, 0)
