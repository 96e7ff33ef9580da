"""One test's tenant, with its keys, its sink and a folder for its programs."""

import secrets
import subprocess
import sys
import textwrap

import httpx

from pratique_client import Pratique
from support import story


class World:
    def __init__(self, server, sink, folder, cleanup):
        self.server, self.sink, self.folder, self.cleanup = server, sink, folder, cleanup
        self.url = server.url
        self.slug = f"t-{secrets.token_hex(4)}"
        self.tenant = server.python(f"""
            from agents.identity.tenants import create_tenant
            print(create_tenant(slug={self.slug!r}).id)
        """)
        self.key = self.new_key("agent")
        self.reviewer = self.api("reviewer")

    def python(self, code):
        """Run code on the server's side, with `actor` as this tenant's operator."""
        actor = f"from agents.actors import Actor\nactor = Actor.operator({self.tenant!r})"
        return self.server.python(f"{actor}\n{textwrap.dedent(code)}")

    def new_key(self, role, name=None, **more):
        return self.python(f"""
            from agents.identity.keys import create_key
            print(create_key(actor=actor, role={role!r}, name={name or role!r}, **{more!r})[1])
        """)

    def api(self, role, name=None):
        """An HTTP client with a new key of that role."""
        headers = {"Authorization": f"Bearer {self.new_key(role, name)}"}
        return self.cleanup.enter_context(
            httpx.Client(base_url=f"{self.url}/api/v1", headers=headers, timeout=60)
        )

    def labels(self, toml):
        self.python(f"""
            from agents.policy.file import read_policy
            from agents.policy.importing import import_policy
            import_policy(actor=actor, file=read_policy({toml.encode()!r}))
        """)

    def pack(self, name):
        self.labels(
            self.python(f"from agents import packs; print(packs.named({name!r}).as_toml())")
        )

    def client(self, **options):
        return self.cleanup.enter_context(Pratique(self.url, self.key, **{"timeout": 60} | options))

    def calls(self, **filters):
        """The tenant's calls as a reviewer sees them, oldest first."""
        answer = self.reviewer.get("/calls", params={"limit": 200, **filters}).raise_for_status()
        return sorted(answer.json()["calls"], key=lambda call: call["id"])

    def review(self, call, verdict="approve", **more):
        """`call` is one of `calls()`. `more` may hold `arguments` and a `reason`."""
        body = {"verdict": verdict, "version": call["version"], **more}
        answer = self.reviewer.post(f"/calls/{call['id']}/review", json=body)
        assert answer.is_success, answer.text
        return answer.json()

    def approve_twice(self, call):
        """Have two more reviewers approve, for as long as the call is queued."""
        for name in ("Kim", "Lee"):
            body = {"verdict": "approve", "version": call["version"]}
            self.api("reviewer", name).post(f"/calls/{call['id']}/review", json=body)

    def release_and_approve(self):
        """Hold the queued call by a quarantine of the page, release that, and approve the call."""
        security, page = self.api("security"), self.calls(tool="read_page")[0]["result"]["source"]
        case = security.post("/quarantines", json={"source": page, "reason": "Odd."}).json()
        assert self.calls(tool="send_email")[0]["state"] == "held"
        why = {"reason": "A false alarm.", "evidence": "Read it."}
        security.post(f"/quarantines/{case['id']}/release", json=why).raise_for_status()
        return self.review(self.calls(state="queued")[0])

    def settle(self, call, outcome):
        body = {"outcome": outcome, "evidence": "The mail server's log."}
        self.reviewer.post(f"/calls/{call['id']}/settle", json=body).raise_for_status()

    def expire(self, call):
        self.python(f"""
            from django.utils import timezone
            from agents.models import Call
            Call.objects.filter(id={call["id"]!r}).update(due_at=timezone.now())
        """)

    def request_again(self, call):
        """Let the call expire, and have a reviewer queue it anew."""
        self.expire(call)
        return self.reviewer.post(f"/calls/{call['id']}/rerequest").raise_for_status().json()

    def decide(self, call, verdict):
        """End a review in one of the ways that `story.VERDICTS` lists."""
        if verdict == "expire":
            self.expire(call)
        elif verdict == "edit":
            self.review(call, arguments=story.EDITED)
        else:
            self.review(call, verdict)

    def run(self, *arguments):
        """Run a new Python process to its end, in this test's folder. Returns what it printed."""
        command = [sys.executable, *arguments]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout
