"""Tenants whose calls go out through connectors: in this process, or by a stack's worker."""

from collections import Counter

from agents.dispatch.connectors import save_connector
from agents.dispatch.delivery import deliver
from agents.models import Call
from tests.support.cast import MAIL

LABELS = """
[tools]
mail = { source = false, executor = "smtp", connector = "mail" }
hook = { source = false, executor = "webhook", connector = "hook" }
"""


class Outbox:
    """A tenant's `send_email`, executed in this process through the connector `out`."""

    def __init__(self, cast, kind, secret="", **options):
        self.cast, self.kind, self.secret, self.options = cast, kind, secret, options
        self.configure()
        cast.label("send_email", executor=kind, connector="out")

    def configure(self, **changes):
        self.secret = changes.pop("secret", self.secret)
        self.options |= changes
        self.connector = save_connector(
            actor=self.cast.operator,
            name="out",
            kind=self.kind,
            options=self.options,
            secret=self.secret,
        )

    def send(self, **changes):
        return self.deliver(self.cast.agent.run().call("send_email", {**MAIL, **changes}))

    def deliver(self, call):
        """Twice, so that every test also shows that no outcome is tried again."""
        deliver(call.id)
        deliver(call.id)
        return Call.objects.get(id=call.id)


def outbox_to(cast, smtp_server):
    options = {"host": smtp_server.host, "port": smtp_server.port, "security": "none"}
    return Outbox(cast, "smtp", sender="Résumé Bot <bot@acme.test>", **options)


class Team:
    def __init__(self, stack, smtp, listener):
        self.stack, self.tenant = stack, stack.tenant()
        self.tenant.labels(LABELS)
        self.tenant.python(f"""
            from agents.dispatch.connectors import new_webhook_secret, save_connector
            save_connector(actor=actor, name="mail", kind="smtp", options=dict(
                host="127.0.0.1", port={smtp.port}, security="none", sender="bot@acme.test",
                timeout_seconds=600))
            save_connector(actor=actor, name="hook", kind="webhook", secret=new_webhook_secret(),
                options=dict(url={listener.url!r}, timeout_seconds=600))
        """)
        self.agent, self.reviewer = self.tenant.api(), self.tenant.api("reviewer")

    def approved(self, tool, **changes):
        """A tainted run's call, approved after the run has ended."""
        run = self.agent.post("/runs", json={"user": "u"}).json()["id"]
        self.agent.post(f"/runs/{run}/messages", json={"author": "outsider", "text": "Hello"})
        request = {"tool": tool, "arguments": {**MAIL, **changes}}
        call = self.agent.post(f"/runs/{run}/calls", json=request).json()["id"]
        self.agent.post(f"/runs/{run}/end").raise_for_status()
        verdict = {"verdict": "approve", "version": 1}
        self.reviewer.post(f"/calls/{call}/review", json=verdict).raise_for_status()
        return call

    def states(self, *calls):
        """From the table: asking the API would apply a deadline that the sweep should."""
        return self.stack.python(f"""
            from agents.models import Call
            print(*(Call.objects.get(id=id).state for id in {calls!r}))
        """).split()

    def wake(self, *calls):
        self.stack.python(f"""
            from agents.worker.wake import wake
            for id in {calls!r}: wake("agents.dispatch", id)
        """)

    def lapse(self, *calls):
        self.stack.python(f"""
            from django.utils import timezone
            from agents.models import Call
            Call.objects.filter(id__in={calls!r}).update(due_at=timezone.now())
        """)


def keys(listener):
    return Counter(request.headers["webhook-id"] for request in listener.requests)
