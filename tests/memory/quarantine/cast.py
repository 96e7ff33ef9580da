"""Security staff, over in-process HTTP. No worker runs until a test calls `work`."""

from memory.models import Case
from memory.quarantine import propagation, work
from tests.memory.cast import id_of

GROUNDS = {"reason": "False alarm.", "evidence": "The vendor confirmed the change."}


def run_worker():
    for _ in range(2):  # summaries wait until every case is traced
        for case in Case.objects.filter(id__in=propagation.unfinished()):
            work.advance(case)


def quarantine(api, **fields):
    if "record" in fields:
        fields["record"] = id_of(fields["record"])
    return CaseHandle(api, api.post("/quarantines", **{"reason": "Poisoned.", **fields}).id)


class CaseHandle:
    def __init__(self, api, id):
        self.api, self.id = api, id

    def get(self, path="", **query):
        return self.api.get(f"/quarantines/{self.id}{path}", **query)

    def post(self, path, by=None, **fields):
        return (by or self.api).post(f"/quarantines/{self.id}/{path}", **fields)

    def traced(self):
        run_worker()
        assert self.get().propagated
        return self

    def release(self, **fields):
        return self.post("release", **{**GROUNDS, **fields})

    def confirm(self, **fields):
        return self.post("confirm", reason="The vendor was breached.", **fields)

    def revalidate(self, *records, **fields):
        chosen = {"records": [id_of(each) for each in records]} if records else {"all": True}
        return self.post("revalidate", **GROUNDS, **chosen, **fields)

    def ids(self, group, **query):
        return [member.id for member in self.get(f"/impact/{group}", **query).members]
