"""A Pratique on loopback that lasts as long as an example, and shares nothing with any other."""

# ruff: noqa: S603 - it runs only Pratique's own command, with fixed words

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

PRATIQUE = Path(sys.executable).with_name("pratique")


@contextmanager
def service(policy: Path) -> Iterator[tuple[str, Callable[..., str]]]:
    """Start a service with this policy. Yield its URL, and a function that makes a key."""
    settings = ("PRATIQUE_", "DATABASE_URL", "REDIS_URL", "DJANGO_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(settings)}
    with tempfile.TemporaryDirectory() as home:
        options = {"env": env | {"PRATIQUE_HOME": home}, "text": True}

        def command(*words: object) -> str:
            done = subprocess.run([PRATIQUE, *words], capture_output=True, **options)
            return sys.exit(done.stderr) if done.returncode else done.stdout

        def key(role: str, name: str, *more: str) -> str:
            holder = ("--tenant", "example", "--role", role, "--name", name)
            return command("key", "create", *holder, *more).strip()

        command("tenant", "create", "example")
        command("labels", "import", policy, "--tenant", "example")
        serve = [PRATIQUE, "serve", "--port", "0", "--no-worker"]
        with subprocess.Popen(serve, stdout=subprocess.PIPE, **options) as server:
            try:
                if not any("is running at" in line for line in server.stdout):
                    sys.exit("Pratique did not start.")
                yield Path(home, "address").read_text().strip(), key
            finally:
                server.terminate()
