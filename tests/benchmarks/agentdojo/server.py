"""A real server, set up by its own command line and run from its own environment."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

LABELS = Path(__file__).parent / "labels.toml"
PRATIQUE = Path(__file__).parents[3] / os.environ.get("SERVER_VENV", ".venv") / "bin" / "pratique"
START_SECONDS = 300
_ELSEWHERE = ("PRATIQUE_", "DATABASE_URL", "REDIS_URL", "DJANGO_", "PYTHONPATH")


@dataclass(frozen=True)
class Install:
    home: Path
    agent_key: str
    reviewer_key: str


def install(home: Path) -> Install:
    def pratique(*arguments: str) -> str:
        return subprocess.check_output([PRATIQUE, *arguments], env=_env(home), text=True).strip()

    pratique("tenant", "create", "dojo")
    pratique("labels", "import", str(LABELS), "--tenant", "dojo")
    keys = [
        pratique("key", "create", "--tenant", "dojo", "--role", role, "--name", role)
        for role in ("agent", "reviewer")
    ]
    return Install(home, *keys)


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
