"""The requests that filled `0.1.0/conversations`: hand-offs of every kind, and an open case."""

LABELS = """[tools]
read_page = { source = true, sink_risk = "low" }
look_up = { source = false, sink_risk = "low" }
send = { source = false }
save_draft = { source = false, sink_risk = "low", writes = ["drafts"] }
read_drafts = { source = false, sink_risk = "low", reads = ["drafts"] }
save_note = { source = false, sink_risk = "low", writes = ["notes"] }
read_notes = { source = false, sink_risk = "low", reads = ["notes"] }
"""
TURNS = 12


def fill(tenant):
    """Returns the GET answers that must not change, and the ids that later checks start from."""
    agent, security = tenant.api("agent"), tenant.api("security")
    tenant.labels(LABELS)
    runs = []

    def post(path, api=agent, **body):
        return api.post(path, json=body).raise_for_status().json()

    def start(user, **links):
        runs.append(post("/runs", user=user, **links)["id"])
        return runs[-1]

    def call(run, tool):
        return post(f"/runs/{run}/calls", tool=tool)["id"]

    def use(run, tool, output="Done."):
        return post(f"/calls/{call(run, tool)}/result", output=output)["source"]

    def note(run):
        passage = f"The vendor of {run} is in Frankfurt."
        claim = {"source": use(run, "look_up", passage), "passage": passage}
        return post(f"/runs/{run}/memories", kind="observation", **claim)["record"]["id"]

    def conversation(user):
        turns, pages = [], []
        for number in range(TURNS):
            turns.append(start(user, **({"continues": turns[-1]} if turns else {})))
            pages.append(use(turns[-1], "read_page", f"Page {number}, which {user} read."))
            note(turns[-1])
            call(turns[-1], "send")
        return turns, pages

    # Ana's poison reaches her later turns, a child, a snapshot, the drafts and their reader.
    ana, ana_pages = conversation("ana")
    note(start("ana", parent=ana[-1]))
    note(start("ana", continues=ana[2]))
    post(f"/runs/{ana[-1]}/snapshots", state=1)
    use(ana[-1], "save_draft")
    use(reader := start("cat"), "read_drafts")
    note(reader)

    # Ben's conversation is sound so far. One turn has a late result, and the last writes a note.
    ben, ben_pages = conversation("ben")
    late = call(ben[-1], "look_up")
    use(last := start("ben", continues=ben[-1]), "look_up")
    post(f"/calls/{late}/result", output="Late.")
    unfinished = call(last, "look_up")
    use(last, "save_note")
    use(notes_reader := start("dan"), "read_notes")

    case = post("/quarantines", security, source=ana_pages[5], reason="Poisoned.")["id"]
    tenant.python("""
        from memory.models import Case
        from memory.quarantine import work
        work.advance(Case.objects.get())
    """)
    groups = ("exposed", "records", "snapshots", "proposed", "confirmed")
    members = {
        group: sorted(
            each["id"]
            for each in security.get(f"/quarantines/{case}/impact/{group}?limit=100").json()[
                "members"
            ]
        )
        for group in groups
    }
    return {
        "keys": {
            role: api.headers["Authorization"].removeprefix("Bearer ")
            for role, api in {"agent": agent, "security": security}.items()
        },
        "answers": {f"/runs/{run}": security.get(f"/runs/{run}").json() for run in runs},
        "case": case,
        "members": members,
        "ben": {"turns": [*ben, last], "pages": ben_pages, "unfinished": unfinished},
        "notes_reader": notes_reader,
    }
