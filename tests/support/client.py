"""The client library against a stack, over a connection that a test can break."""

import ast
from functools import cached_property

import httpx

from pratique_client import AsyncPratique, Pratique

LABELS = """
[tools.read_page]
source = true
sink_risk = "low"
url_arguments = ["url"]

[tools.search]
source = true
sink_risk = "low"
search = true

[tools.send]
source = false
sink_risk = "high"

[tools.wipe]
source = false
sink_risk = "high"
when_tainted = "block"
sibling = "send"
"""


class Wire(httpx.HTTPTransport):
    """The real connection. `fault(request, send)` may break it, and `seen` holds every request."""

    def __init__(self):
        super().__init__()
        self.seen = []
        self.mend()

    def mend(self):
        self.fault = lambda request, send: send()

    def handle_request(self, request):
        self.seen.append(request)
        return self.fault(request, lambda: super(Wire, self).handle_request(request))

    def cut(self, ending=""):
        def fault(request, send):
            if request.url.path.endswith(ending):
                raise httpx.ConnectError("cut")
            return send()

        self.fault = fault

    def lose_one_answer(self, ending):
        def fault(request, send):
            if not request.url.path.endswith(ending):
                return send()
            send().read()
            self.mend()
            raise httpx.ReadTimeout("lost")

        self.fault = fault

    def rewrite(self, ending, change):
        def fault(request, send):
            response = send()
            if not request.url.path.endswith(ending):
                return response
            response.read()
            return httpx.Response(response.status_code, json=change(response.json()))

        self.fault = fault


class Harness:
    """A client with four tools, as one process would hold it. `ran` is the sink."""

    def __init__(self, pratique, ran):
        self.pratique = pratique

        @pratique.tool
        def read_page(url: str) -> str:
            ran.append(url)
            return f"The text of {url}"

        @pratique.tool
        def send(to: str, body: str = "Hello") -> str:
            ran.append(to)
            return f"Sent to {to}"

        @pratique.tool
        def wipe() -> None:
            ran.append("wipe")

        self.read_page, self.send, self.wipe = read_page, send, wipe


class World:
    def __init__(self, stack, cleanup):
        self.stack, self.cleanup = stack, cleanup
        self.tenant = stack.tenant()
        self.tenant.labels(LABELS)
        self.key = self.tenant.key()
        self.reviewer = self.tenant.api("reviewer")
        self.wire = Wire()
        self.ran = []

    def client(self, **options):
        options = {"retries": 1, "trust_env": False, **options}
        return self.cleanup.enter_context(Pratique(self.stack.url, self.key, **options))

    def process(self, **options):
        return Harness(self.client(**options), self.ran)

    def async_process(self):
        return Harness(AsyncPratique(self.stack.url, self.key, trust_env=False), self.ran)

    def review(self, call, verdict="approve", **more):
        body = {"verdict": verdict, "version": call.version, **more}
        self.reviewer.post(f"/calls/{call.id}/review", json=body).raise_for_status()

    def stored(self, call):
        return self.reviewer.get(f"/calls/{call.id}").json()

    def sources(self, run):
        """(uri, characters, truncated) of each source, read from the database."""
        return ast.literal_eval(
            self.tenant.python(f"""
                from agents.models import Source
                rows = Source.objects.filter(run_id={run.id!r}).order_by("id")
                print([(row.uri, len(row.text), row.truncated) for row in rows])
            """)
        )

    def mail_through(self, server):
        """Have the worker execute `send`."""
        self.tenant.python(f"""
            from agents.dispatch.connectors import save_connector
            smtp = dict(host="127.0.0.1", port={server.port}, security="none", sender="a@a.test")
            save_connector(actor=actor, name="mail", kind="smtp", options=smtp)
        """)
        self.tenant.labels('[tools.send]\nsource = false\nexecutor = "smtp"\nconnector = "mail"')

    @cached_property
    def security(self):
        return self.tenant.api("security")

    def quarantine(self, **what):
        answer = self.security.post("/quarantines", json={"reason": "Poison.", **what})
        return answer.raise_for_status().json()["id"]

    def pause(self, run):
        self.tenant.python(f"""
            from agents.runs.preconditions import pause
            pause(actor.tenant_id, [{run.id!r}])
        """)
