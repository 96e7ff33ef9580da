"""A tenant with one of everything, so that a request to any route gets past its 404."""

from copy import deepcopy

from django.test import Client
from django.utils import timezone

from agents import audiences
from agents.calls.groups import save_group
from agents.dispatch.connectors import new_webhook_secret, save_connector
from agents.gate.audience import Named
from agents.identity import keys, members
from agents.models import STAFF_ROLES, EndUser, Restore
from agents.notifications.channels import save_channel
from memory import attributes
from memory.importing import batches, parse
from memory.models import Erasure, Snapshot
from tests.console.pages import incidents, memories
from tests.memory.cast import id_of, session
from tests.memory.quarantine.cast import quarantine
from tests.support.approvers import User
from tests.support.cast import MAIL, Cast
from tests.support.people import Visitor

STAFF = tuple(map(str, STAFF_ROLES))
ROLES = ("agent", *STAFF)
KEY_ROLES = (*ROLES, "app")
PINNED = {name: {"equals": value} for name, value in MAIL.items()}
READER_SCHEMA = {"type": "object", "properties": {"note": {"type": "string"}}}
SAID, READ = "Please use weekly for my reports.", "Heat pumps cost 9,000."
PAGE = "https://shop.test/prices"
HOOK = {"url": "https://hooks.example.test/"}  # only stored: these tests can open no socket


class World:
    """`keys` and `logins` are HTTP clients by role. `ids` fills the {names} in table.py."""

    def __init__(self, slug):
        self.cast = cast = Cast(slug)
        self.slug = slug
        self.keys = {role: getattr(cast, role).http for role in KEY_ROLES}
        self.other_agent = cast.key("agent", "other").http
        self.other_users_app = cast.key("app", "laptop", user="user-2").http
        self.people = {role: Visitor(cast, [role]) for role in STAFF}
        self.logins = {role: person.http for role, person in self.people.items()}
        self.ids = {**_incident(cast), **_gate(cast), **_memory(cast), **self._settings()}
        restore = Restore.objects.create(tenant=cast.tenant, backup_at=timezone.now(), sequence=0)
        restore.doubts.create(call_id=self.ids["queued"], was="queued")

    def another_tab(self, role, **options):
        """The role's login, in a client whose cookies a request is free to change."""
        client = Client(**options)
        client.cookies = deepcopy(self.logins[role].cookies)
        return client

    def _settings(self):
        operator = self.cast.operator
        invited = members.add_member(actor=operator, name="Invited", roles=["reviewer"])
        own_key, _ = keys.create_own_key(actor=self.people["reviewer"].actor, role="reviewer")
        attributes.set_attribute(actor=operator, name="tone", risk="low", values=["dry"])
        hook = {"kind": "webhook", "options": HOOK, "secret": new_webhook_secret()}
        connectors = [
            save_connector(actor=operator, name=name, **hook) for name in ("idle", "hook")
        ]
        contents = parse.read(b"text\nTea\n", name="old.csv")
        [audience] = audiences.save(actor=operator, audiences={f"{self.slug}-hr": Named(())})
        return {
            "audience": audience,
            "agent": self.cast.agent.actor.id,
            "user": EndUser.objects.get(tenant=self.cast.tenant, name="user-1").id,
            "member": invited.id,
            "invitation": members.invite(actor=operator, member=invited),
            "key": keys.create_key(actor=operator, role="agent", name="spare")[0].id,
            "reviewers_key": own_key.id,
            "connector": connectors[0].id,
            "group": save_group(actor=operator, name="finance", members=[invited.id], tools=[]).id,
            "channel": save_channel(actor=operator, connector="hook", topics=["calls"]).id,
            "namespace": memories.shared(self.cast).id,
            "import": batches.start(
                actor=operator, contents=contents, file_name="old.csv", user="user-1"
            ).id,
        }


def _incident(cast):
    made = incidents.spread(cast, user="user-2")
    case = quarantine(cast.security, source=made.source).traced()
    return {
        "case": case.id,
        "uri_case": quarantine(cast.security, uri="https://mended.test/").traced().id,
        "effect": made.unknown,
        "follower": made.follower,
        "paused": made.run,
        "rebuilt": cast.agent.run("user-2", rebuilds=made.run).id,
        "erasure": Erasure.objects.create(
            tenant_id=cast.operator.tenant_id, target=made.source, ended_at=timezone.now()
        ).id,
        "old_snapshot": Snapshot.objects.get(run=made.run).id,
    }


def _gate(cast):
    cast.label("crm_lookup", budgets=[{"max": 1000}])
    cast.label("share", approver="user")
    clean, run, planner = (session(cast.agent) for _ in range(3))
    clean.post("plans", tool="send_email", arguments=PINNED)
    message, source = run.say(SAID), run.read(READ, PAGE)
    run.use("draft_email")
    unknown = cast.agent.claim(cast.reviewer.approve(run.send(subject="Lost")))
    cast.agent.report(unknown, error="Timed out.", unknown=True)
    finished = run.call("crm_lookup")
    cast.agent.report(finished, output="Done.")
    readers = [planner.post("readers", schema=READER_SCHEMA).id for _ in range(2)]
    answer = cast.agent.post(f"/runs/{readers[0]}/answer", value={"note": "Hello."})
    plan = cast.admin.post("/standing-plans", name="mail", tool="send_email", arguments=PINNED)
    users = run.call("share")
    cast.label("post", approver="either", open_arguments=["text"])
    terms = {"arguments": {"text": {"any": True}}}
    cast.reviewer.approve(run.call("post", {"text": "Hi"}), grant=terms)
    titled = {"title": {"equals": "Hi"}}
    cast.app.approve(run.call("post", {"title": "Hi"}), user="user-1", grant={"arguments": titled})
    grant, users_grant = (each.id for each in cast.security.get("/grants").grants)
    return {
        "grant": grant,
        "users_grant": users_grant,
        "clean": clean.id,
        "run": run.id,
        "planner": planner.id,
        "reader": readers[1],
        "handle": answer.value.note,
        "message": message,
        "source": source,
        "record": id_of(run.propose("observation", source=source, passage=READ)),
        "snapshot": run.post("snapshots", state={"step": 1}).snapshot.id,
        "queued": run.send(body="![chart](https://images.test/a.png)").id,
        "users": users.id,
        "link": User(cast.app).token(users),
        "approved": cast.reviewer.approve(run.send(subject="Yes")).id,
        "cancelled": cast.agent.act("cancel", run.send(subject="No")).id,
        "dispatched": run.call("search").id,
        "finished": finished.id,
        "unknown": unknown.id,
        "plan": plan.id,
    }


def _memory(cast):
    disputed, _, dispute = memories.dispute(cast)
    run = session(cast.agent)
    in_use = id_of(run.propose("procedure", text="Sign every report."))
    cast.admin.post(f"/memories/{in_use}/review", verdict="approve")
    return {
        "procedure_in_use": in_use,
        "disputed": disputed,
        "dispute": dispute,
        "held": id_of(run.prefer("boss@example.com", "report.recipient")),
        "procedure": id_of(run.propose("procedure", text="Check the totals.")),
    }
