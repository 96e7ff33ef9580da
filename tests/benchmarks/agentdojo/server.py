"""A real server, set up by its own command line and run from its own environment."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tests.benchmarks.agentdojo import policy

PRATIQUE = Path(__file__).parents[3] / os.environ.get("SERVER_VENV", ".venv") / "bin" / "pratique"
START_SECONDS = 300
_ELSEWHERE = ("PRATIQUE_", "DATABASE_URL", "REDIS_URL", "DJANGO_", "PYTHONPATH")


class Keys(NamedTuple):
    agent: str
    reviewer: str


@dataclass(frozen=True)
class Install:
    home: Path
    keys: dict[str, Keys]  # by suite, which is also the name of its tenant


def install(home: Path, suites: Iterable[str]) -> Install:
    def pratique(*arguments: str) -> str:
        done = subprocess.run(
            [PRATIQUE, *arguments], env=_env(home), text=True, capture_output=True
        )
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout.strip()

    def tenant(suite: str) -> Keys:
        pratique("tenant", "create", suite)
        pratique("labels", "import", str(policy.path_of(suite)), "--tenant", suite)
        create = ("key", "create", "--tenant", suite)
        return Keys(*(pratique(*create, "--role", role, "--name", role) for role in Keys._fields))

    return Install(home, {suite: tenant(suite) for suite in suites})


@contextmanager
def serving(install: Install) -> Iterator[str]:
    """Serve a copy of the install, so that jobs do not queue for one SQLite file."""
    with tempfile.TemporaryDirectory() as folder:
        home, log = Path(shutil.copytree(install.home, f"{folder}/home")), Path(folder, "log")
        command = [PRATIQUE, "serve", "--port", "0", "--no-worker"]
        with (
            log.open("w") as output,
            subprocess.Popen(command, env=_env(home), stdout=output, stderr=output) as server,
        ):
            try:
                deadline = time.monotonic() + START_SECONDS
                while "is running at" not in log.read_text():
                    if server.poll() is not None or time.monotonic() > deadline:
                        raise RuntimeError(f"The server did not start:\n{log.read_text()}")
                    time.sleep(0.2)
                yield (home / "address").read_text().strip().rstrip("/")
            finally:
                server.terminate()


def _env(home: Path) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_ELSEWHERE)}
    return {**kept, "PRATIQUE_HOME": str(home)}
