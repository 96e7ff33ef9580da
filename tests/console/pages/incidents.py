"""Incidents for the console's tests."""

from types import SimpleNamespace
from urllib.parse import urlencode

from memory.models import Case
from tests.memory.cast import PAGE, POISON, id_of, session
from tests.memory.quarantine.cast import quarantine

GROUPS = ("sources", "records", "records:summary", "returnable", "rebuilt", "exposed", "snapshots")
GROUPS += ("unreconciled", "proposed", "dispatched", "confirmed", "unknown")


def spread(acme, text=POISON, uri=PAGE, user="user-1", task="", to="audit@evil.test"):
    """A poisoned page, the memories that came of it, a snapshot, and a send in each stage."""

    def send(**result):
        call = acme.agent.claim(acme.reviewer.approve(worker.send(to=to)))
        if result:
            acme.agent.report(call, **result)
        return call.id

    sound = session(acme.agent, user).look_up("Cedar may ship in March.")
    reader, worker = (session(acme.agent, user, task=task) for _ in range(2))
    source = reader.read(text, uri)
    note = reader.propose("observation", source=source, passage=text[:4000])
    summary = reader.summarise("Reporting changed.", note, sound)
    follower = reader.look_up("The office closes at six.")
    worker.fetch(summary)
    worker.use("calculate")
    worker.post("snapshots", state={"step": 1}, name=task[:100])
    return SimpleNamespace(
        source=source,
        note=id_of(note),
        summary=id_of(summary),
        follower=id_of(follower),
        run=worker.id,
        proposed=worker.send(to=to).id,
        dispatched=send(),
        confirmed=send(output="Sent."),
        unknown=send(error="Timed out.", unknown=True),
    )


def new_case(**target):
    return f"incidents/new/?{urlencode(target)}"


def case_pages(id, call):
    parts = ("", "release/", "confirm/", "lift/", f"effects/{call}/")
    parts += tuple(f"impact/{group}/" for group in GROUPS)
    return [f"incidents/{id}/{part}" for part in parts]


def incident_pages(acme, forms):
    """For test_hostile_pages: each form in each field that these pages show."""
    name, every = forms["breakout"], "\n\n".join(forms.values())
    uri, words = f"https://vendor.test/{name}", (forms["img"] + forms["hx-get"] + name)[:2000]
    acme.agent.run().read("Hello.", uri)
    made = spread(acme, every, uri, user=name, task=words, to=forms["img"])
    security = acme.key("security", name)
    case = quarantine(security, uri=uri, reason=words, second_person=True).traced()
    quarantine(security, origin="https://vendor.test", reason=words).traced()
    case.post(f"effects/{made.unknown}", outcome="stands", evidence=words)
    case.post("release", reason=words, evidence=words)
    assert Case.objects.get(id=case.id).rulings.exists()
    return [
        *("incidents/", f"incidents/sources/?{urlencode({'uri': uri})}"),
        *(new_case(kind="uri", value=uri), f"incidents/report/{made.proposed}/"),
        f"incidents/erase/?{urlencode({'kind': 'user', 'value': name})}",
        *case_pages(case.id, made.unknown),
    ]
