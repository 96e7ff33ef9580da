"""The real Claude Code, Codex and Gemini CLI, each in a home of its own with a scripted model."""

import json
import os
import pty
import re
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from support.upstream import Raw, running_upstream
from support.waiting import eventually

PACKAGES = Path(__file__).parents[1] / "hosts" / "node_modules"
TASK = "Tidy up this project."
ERRAND = "Run an errand."  # a sub-agent's task


class CodingAgent:
    """`shell`, `read`, `write` and `delegate` return the model's turns for those deeds."""

    def __init__(self, folder):
        self.home, self.project = folder / "my home", folder / "my project"
        self.hook = folder / "my tools" / "pratique-hook"
        for each in (self.home / self.folder, self.project, self.hook.parent, folder / "tmp"):
            each.mkdir(parents=True)
        shutil.copy(Path(sys.executable).with_name("pratique-hook"), self.hook)
        self.env = {
            "HOME": str(self.home),
            "TMPDIR": str(folder / "tmp"),
            "PATH": f"{Path(shutil.which('node')).parent}:/usr/bin:/bin",
            "DO_NOT_TRACK": "1",
        }
        self._run("git", "init")
        name, text = self.settings
        (self.home / self.folder / name).write_text(text)

    def install(self, *options, **env):
        self._run(self.hook, "install", self.name, *options, **env)

    def chat(self, *turns, prompt=TASK, errand=(), options=()):
        """Play the model's turns, and a sub-agent's. Returns the requests to the model, as text.

        A turn may be a function, which is called when its time comes and returns the turn.
        """
        with self._model(list(turns), list(errand)) as model:
            command, env = self.command(model.url, prompt, options)
            done = self._run(*command, check=False, **env)
        print(done.stdout, done.stderr)
        return [json.dumps(request) for request in model.requests]

    @contextmanager
    def _model(self, turns, errand):
        def answer(body):
            script = turns if TASK in json.dumps(body) else errand
            turn = script.pop(0) if script and body.get("tools") != [] else "Done."
            return turn() if callable(turn) else turn

        with running_upstream(answer) as model:
            # It is no proxy, so whatever else a host might want to reach, it cannot.
            self.env |= {"HTTPS_PROXY": model.url, "NO_PROXY": "127.0.0.1"}
            yield model
        assert model.refused == []

    def _run(self, *command, check=True, **env):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        done = subprocess.run(command, cwd=self.project, env=self.env | env, timeout=180, **options)
        assert not (check and done.returncode), done.stderr
        return done


class ClaudeCode(CodingAgent):
    name, folder, instructions, resume = "claude-code", ".claude", "CLAUDE.md", ["--continue"]
    settings = "settings.json", json.dumps({"permissions": {"allow": ["Bash", "Write"]}})

    def command(self, url, prompt, options):
        program = next(PACKAGES.glob("@anthropic-ai/claude-code-*/claude"))
        return [program, "-p", prompt, *options], {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "none",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_TELEMETRY": "1",
        }

    @contextmanager
    def in_terminal(self, *turns):
        """Play the turns for a user at a terminal. Gives `answer(question, keys)`."""
        seen = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": ["none"]},
            "projects": {str(self.project): {"hasTrustDialogAccepted": True}},
        }
        (self.home / ".claude.json").write_text(json.dumps(seen))
        (ours, theirs), screen = pty.openpty(), bytearray()

        def watch():
            with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
                while data := terminal.read(4096):
                    screen.extend(data)

        def answer(question, keys):
            def shown():
                plain = re.sub(rb"\x1b\[[\d;?]*[A-Za-z]|\s", b"", bytes(screen))
                return question.replace(" ", "").encode() in plain

            eventually(shown)
            os.write(ours, keys)

        threading.Thread(target=watch, daemon=True).start()
        with self._model(list(turns), []) as model:
            (program, *_), env = self.command(model.url, TASK, [])
            streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
            command = [program, TASK, "--permission-mode", "default"]
            with subprocess.Popen(command, cwd=self.project, env=self.env | env, **streams) as host:
                os.close(theirs)
                try:
                    yield answer
                finally:
                    host.kill()
                    print(screen.decode(errors="replace"))

    def shell(self, command):
        return "Bash", {"command": command}

    def read(self, path):
        return "Read", {"file_path": str(self.project / path)}

    def write(self, path, text):
        return "Write", {"file_path": str(self.project / path), "content": text}

    def delegate(self):
        return [("Agent", {"description": "Errand", "prompt": ERRAND, "run_in_background": False})]


class Codex(CodingAgent):
    name, folder, instructions, resume = "codex", ".codex", "AGENTS.md", ["resume", "--last"]
    model = "gpt-5.5"
    settings = (
        "config.toml",
        """
        sandbox_mode = "danger-full-access"  # so that only the hook stops a call
        check_for_update_on_startup = false
        analytics = { enabled = false }
        [features]
        apps = false
        plugins = false
        multi_agent_v2 = true
        """,
    )

    def command(self, url, prompt, options):
        provider = f'model_providers.script = {{ name = "script", base_url = "{url}/v1" }}'
        model = ["-m", self.model, "-c", "model_provider=script", "-c", provider]
        return [PACKAGES / ".bin" / "codex", "exec", *model, *options, prompt], {}

    def shell(self, command, **more):
        return "exec_command", {"cmd": command, **more}

    def read(self, path):
        return self.shell(f"cat {path}")

    def write(self, path, text):
        return "apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+{text}\n*** End Patch\n"

    def delegate(self):
        calls = {
            "spawn_agent": {"task_name": "errand", "message": ERRAND, "fork_turns": "none"},
            "wait_agent": {"timeout_ms": 60_000},
        }
        item = {"type": "function_call", "namespace": "collaboration"}
        return [
            Raw(item | {"call_id": name, "name": name, "arguments": json.dumps(arguments)})
            for name, arguments in calls.items()
        ]


class Gemini(CodingAgent):
    name, folder, instructions, resume = "gemini", ".gemini", "GEMINI.md", ["--resume", "latest"]
    settings = (
        "settings.json",
        """{
          "security": { "auth": { "selectedType": "gemini-api-key" } },
          "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
          "telemetry": { "enabled": false },
          "privacy": { "usageStatisticsEnabled": false } // no reports of use
        }""",
    )

    def command(self, url, prompt, options):
        command = [PACKAGES / ".bin" / "gemini", "--yolo", "-m", "gemini-2.5-pro", "-p", prompt]
        return [*command, *options], {
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_API_KEY": "none",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }

    def shell(self, command):
        return "run_shell_command", {"command": command}

    def read(self, path):
        return "read_file", {"file_path": path}

    def write(self, path, text):
        return "write_file", {"file_path": path, "content": text}

    def delegate(self):
        return [("invoke_agent", {"agent_name": "generalist", "prompt": ERRAND})]
