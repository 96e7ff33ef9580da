"""Memories for the console's tests."""

import json

from agents.identity.members import add_member
from agents.models import Agent
from memory import attributes, namespaces
from memory.importing import batches, parse
from memory.models import Case, Cover, Dispute
from tests.memory.cast import id_of, session


def shared(acme, name="team"):
    """A shared namespace that acme's agent may write to."""
    namespace = namespaces.create_shared(actor=acme.operator, name=name)
    agent = Agent.objects.get(id=acme.agent.actor.id)
    namespaces.set_access(actor=acme.operator, namespace=namespace, agent=agent, access="write")
    return namespace


def cover(acme, thing, depth=0):
    """A quarantine that has finished propagating, and has reached this record or source."""
    ref = id_of(thing)
    case = Case.objects.create(tenant=acme.tenant, target_kind="record", target=ref, reason="Bad.")
    Cover.objects.create(case=case, ref=ref, depth=depth, expanded=True)


def imported(acme, *texts, user="user-1", name="old.jsonl"):
    data = "\n".join(json.dumps({"text": text}) for text in texts).encode()
    contents = parse.read(data, name=name)
    batch = batches.start(actor=acme.operator, contents=contents, file_name=name, user=user)
    return [*batches.progress(batch)][-1]


def dispute(acme, user="user-1"):
    """Two preferences of one user that contradict each other, and their dispute."""
    weekly, daily = (session(acme.agent, user).prefer(value) for value in ("weekly", "daily"))
    return id_of(weekly), id_of(daily), daily.record.dispute


def memory_pages(acme, forms):
    """For test_hostile_pages: each form in each field that these pages show."""
    name, every = forms["breakout"], "\n\n".join(forms.values())
    add_member(actor=acme.operator, name=name, roles=["reviewer"])
    team = shared(acme)
    api = acme.key("agent", name)
    run = session(api, name, task=forms["img"])
    notes = [
        run.note(f"{form}\n\n{every}", uri=form, passage=form[:4000]) for form in forms.values()
    ]
    notes = [id_of(note) for note in notes if note.record]
    claims = [{"text": form[:4000], "parents": notes[:3]} for form in forms.values()]
    summary = run.propose("summary", claims=claims)
    terms = {"conditions": {"a": forms["hx-get"][:100]}, "said": "Use that one."}
    held = session(api, name).prefer(forms["img"], "report.recipient", **terms)
    procedure = run.propose("procedure", text=every[:20_000])
    cover(acme, notes[0])
    batch = imported(acme, *(form[:4000] for form in forms.values()), user=name, name=name)
    attributes.set_attribute(actor=acme.operator, name="tone", risk="low", values=[name])
    parties = [id_of(held), *notes[1:]]
    namespace = batch.namespace
    row = Dispute.objects.create(tenant=acme.tenant, namespace=namespace, parties=parties)
    namespace.records.filter(id__in=parties).update(dispute=row)
    records = [*notes[:2], *map(id_of, (summary, held, procedure))]
    return [
        *("memory/", f"memory/?origin={run.id}", "memory/log/", "memory/attributes/?name=tone"),
        *("memory/namespaces/", f"memory/namespaces/{team.id}/", "memory/agents/"),
        *("memory/imports/", f"memory/imports/{batch.id}/"),
        *("queue/memories/", "queue/procedures/", "queue/disputes/", f"queue/disputes/{row.id}/"),
        *(f"memory/records/{id}/" for id in records),
        f"memory/records/{id_of(procedure)}/revise/",
    ]
