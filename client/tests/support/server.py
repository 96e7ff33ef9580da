"""A real server and worker, run from the server's own environment."""

import json
import os
import subprocess
import textwrap
from contextlib import contextmanager
from pathlib import Path

from support.waiting import eventually

ROOT = Path(__file__).parents[3]
BIN = ROOT / os.environ.get("SERVER_VENV", ".venv") / "bin"
_ELSEWHERE = ("PRATIQUE_", "DATABASE_URL", "REDIS_URL", "PYTHONPATH")


class Server:
    def __init__(self, url, log, shell):
        self.url, self.log, self._shell = url, log, shell

    def python(self, code):
        """Run code in a process that has the server's Django set up, and return what it printed."""
        print(json.dumps(textwrap.dedent(code)), file=self._shell.stdin, flush=True)
        output, error = json.loads(self._shell.stdout.readline())
        assert not error, error
        return output.strip()


@contextmanager
def running_server(folder):
    home, log = folder / "home", folder / "log"
    env = {name: value for name, value in os.environ.items() if not name.startswith(_ELSEWHERE)}
    env |= {
        "DJANGO_SETTINGS_MODULE": "console.settings",
        "PRATIQUE_HOME": str(home),
        "PRATIQUE_SWEEP_SECONDS": "1",
    }
    serve = [BIN / "pratique", "serve", "--port", "0"]
    shell = [BIN / "python", "-m", "tests.support.shell"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        log.open("w") as output,
        _process(serve, env=env, cwd=folder, stdout=output, stderr=output) as server,
    ):
        eventually(
            lambda: "is running at" in log.read_text() or server.poll() is not None, timeout=240
        )
        assert server.poll() is None, log.read_text()
        with _process(shell, env=env, cwd=ROOT, **pipes) as process:
            yield Server((home / "address").read_text().strip().rstrip("/"), log, process)


@contextmanager
def _process(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
