"""Three users work at random, and then one text or user is erased.

Each text carries a code of its own, which makes the copies of it easy to find without any of
erasure's own matching. The models pass on only what their run was shown, as real ones must.
"""

import json
import random
import re

import pytest

from agents.models import Call, Run, Source
from memory.erasure.phrase_rules import REDACTED
from memory.importing import batches, parse
from memory.models import Record, Snapshot
from tests.console.pages.memories import shared
from tests.memory.cast import PAGE, id_of, session
from tests.memory.erasure.everywhere import places_holding
from tests.memory.quarantine.cast import quarantine
from tests.support.cast import MAIL
from tests.support.erasure import as_if_large

USERS = ("wendy", "yves", "zoe")  # no id has these first letters in it
STEPS = 35
NEWS = "The vendor raises its prices in spring."  # on a public page, which anyone may fetch
SAME = "Please use weekly for my reports."  # which anyone may type
CODE = re.compile(r"k\d{3}q\d{4}")
TEXT_COLUMNS = {
    Source: ("text", "uri"),
    Call: ("arguments", "content", "state"),
    Snapshot: ("state",),
    Run: ("task",),
    Record: ("text", "state"),
}


class Chat:
    """One run, and the texts that its model has been shown."""

    def __init__(self, acme, user):
        self.user, self.run, self.shown = user, session(acme.agent, user), []
        self.sources = []  # each with its text


class World:
    def __init__(self, acme, seed):
        self.acme, self.random = acme, random.Random(seed)
        self.chats = [Chat(acme, user) for user in USERS]
        self.drafts = []  # the real store
        self.authors = {}  # code -> the user whose text it marks
        self.messages = {}  # code -> the source that it first stood in
        self.composed = {user: set() for user in USERS}  # what else their models wrote
        self.pages = {}  # user -> their first fetch of the public page
        self.own = {user: set() for user in USERS}  # ids of rows that only that user may lose
        shared(acme, "team")

    def play(self, user):
        for chat in self.chats:
            self.say(chat)
            self.draft(chat, chat.shown[0])
        for chat in self.chats:
            self.fetch(chat)
            self.note(chat, chat.sources[-1], namespace="team")
        self.draft(self.chats[USERS.index(user)], NEWS)
        for chat in self.chats:  # each passes on all that the store holds, in calls that wait
            self.list(chat)
            for body in self.drafts:
                self.send(chat, body, "wait")
        steps = [self.say, self.fetch, self.prefer, self.save, self.send, self.load, self.report]
        steps += [self.new_run, self.summarise, *[self.draft, self.list, self.recall] * 2]
        steps += [self.note] * 3
        for _ in range(STEPS):
            self.random.choice(steps)(self.random.choice(self.chats))

    def fresh_text(self, user):
        code = f"k{len(self.authors):03}q{self.random.randrange(10_000):04}"
        self.authors[code] = user
        return code, f"I will send you the {code} today."

    def restated(self, chat):
        """All of a text that the model was shown, or only its code, or something unrelated."""
        text = self.random.choice([*chat.shown, MAIL["body"]])
        codes = CODE.findall(text)
        if codes and self.random.random() < 0.5:
            text = f"Regarding {codes[0]}"
        return self.written(chat, text)

    def written(self, chat, text):
        if text.startswith("Regarding") or not CODE.search(text):
            self.composed[chat.user].add(text.rstrip("."))
        return text

    def show(self, chat, source, text):
        chat.sources.append((source, text))
        chat.shown += text.splitlines()

    def new_run(self, chat):
        self.chats.append(Chat(self.acme, chat.user))

    def say(self, chat):
        code, text = self.fresh_text(chat.user)
        self.messages[code] = chat.run.say(text)
        self.own[chat.user].add(self.messages[code])
        self.show(chat, self.messages[code], text)

    def prefer(self, chat):
        self.own[chat.user].add(id_of(chat.run.prefer("weekly", said=SAME)))

    def fetch(self, chat):
        if (call := chat.run.call("web_fetch", {"url": PAGE})).decision == "allow":
            source = self.acme.agent.report(call, output=NEWS).source
            self.pages.setdefault(chat.user, source)
            self.own[chat.user] |= {call.id, source}
            self.show(chat, source, NEWS)

    def draft(self, chat, body=None):
        body = self.written(chat, body) if body else self.restated(chat)
        self.drafts.append(body)
        chat.run.use("draft_email", {**MAIL, "body": body}, output=f"Saved: {json.dumps(body)}")

    def list(self, chat):
        text = "\n".join([f"To {MAIL['to']}:", *self.drafts[-4:]])
        self.show(chat, chat.run.use("read_drafts", output=text), text)

    def note(self, chat, read=None, **where):
        if chat.sources:
            source, text = read or self.random.choice(chat.sources)
            where = where or self.random.choice([{}, {"namespace": "team"}])
            note = chat.run.propose("observation", source=source, passage=text, **where)
            if source in self.own[chat.user]:
                self.own[chat.user].add(id_of(note))

    def recall(self, chat):
        records = chat.run.recall(kinds=["observation", "summary"], limit=3).records
        chat.shown += [line for record in records for line in record.text.splitlines()]
        return records

    def summarise(self, chat):
        if records := self.recall(chat):
            claims = [{"text": each.text, "parents": [id_of(each)]} for each in records[:2]]
            chat.run.propose("summary", claims=claims)

    def save(self, chat):
        chat.run.post("snapshots", state={"notes": [self.restated(chat)], "step": 1})

    def send(self, chat, body=None, verdict=None):
        chat.run.read("An outsider's mail.", f"https://mail.test/{chat.user}")
        call = chat.run.send(body=self.written(chat, body) if body else self.restated(chat))
        if call.arguments.body == NEWS:  # which everyone has fetched for themselves
            self.own[chat.user].add(call.id)
        verdict = verdict or self.random.choice(["wait", "approve", "reject"])
        if verdict != "wait":
            self.acme.reviewer.review(call, verdict=verdict, reason=call.arguments.body)

    def load(self, chat):
        row = json.dumps({"user_id": chat.user, "text": self.fresh_text(chat.user)[1]})
        contents = parse.read(row.encode(), name="team.jsonl")
        file = {"contents": contents, "file_name": f"{chat.user}.jsonl"}
        list(batches.progress(batches.start(actor=self.acme.operator, shared="team", **file)))

    def report(self, chat):
        reason = f"Reported by {chat.user}: {self.restated(chat)}"
        quarantine(self.acme.security, uri="https://evil.test/", reason=reason).traced()


def texts_of_others(user):
    """The text of every row of everyone else's, by its table and id."""
    found = {}
    for model, columns in TEXT_COLUMNS.items():
        rows = model.objects.exclude(**{"user__name" if model is Run else "run__user__name": user})
        if model is Record:
            rows = rows.exclude(imported_for__name=user).exclude(namespace__user__name=user)
        found |= {(model, row["id"]): row for row in rows.values("id", *columns)}
    return found


def lost_only(before, after, marks):
    """Whether `after` is `before` with blots only inside lines that hold one of `marks`."""
    before, after = (json.dumps(each, ensure_ascii=False) for each in (before, after))
    lines = [re.split(r'\\n|"', each) for each in (before, after)]
    return len(before) == len(after) and all(
        old == new or (any(mark in old for mark in marks) and REDACTED in new)
        for old, new in zip(*lines, strict=True)
    )


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_an_erasure_leaves_no_copy_and_changes_nothing_else_of_anyones(
    acme, seed, large, monkeypatch
):
    if large:
        as_if_large(monkeypatch)
    world = World(acme, seed)
    user = USERS[seed % len(USERS)]
    world.play(user)
    erased = {code for code, author in world.authors.items() if author == user}
    target = {"user": user}
    kind = [None, "source", None, "record", None, "page", None, "record"][seed % 8]
    if kind == "page":
        erased, target = set(), {"source": world.pages[user]}
    elif kind:
        erased = {code := min(erased)}
        source = world.messages[code]
        passage = {"source": source, "passage": Source.objects.get(id=source).text}
        note = world.chats[USERS.index(user)].run.propose("observation", **passage)
        target = {kind: source if kind == "source" else id_of(note)}
    marks = {NEWS[:-1]} if kind == "page" else erased | (set() if kind else world.composed[user])
    spared = set().union(*(ids for name, ids in world.own.items() if name != user))
    before, preview = texts_of_others(user), acme.security.post("/erasures/preview", **target)

    told = acme.security.post("/erasures", reason="Asked to.", **target)

    assert {code: places_holding(code) for code in erased} == {code: [] for code in erased}
    assert kind or places_holding(user) == []
    assert dict(told) == {**preview, "id": told.id, "finished": True}
    assert spared <= {id for _, id in before}
    cancelled = 0
    for (model, id), old in before.items():
        if (new := model.objects.values(*old).get(id=id)) == old:
            continue
        assert id not in spared, (old, new)
        assert any(mark in str(old) for mark in marks), (old, new)
        if new.get("state") == "erased":  # only if it cites the text, or says nothing else
            cites = Record.objects.get(id=id).kind == "summary"
            assert cites or set(CODE.findall(old["text"])) <= erased, old
            continue
        if model is Call:  # only a waiting call changes its state: it must not run with a blot
            waiting = old.pop("state") in ("queued", "approved")
            assert (new.pop("state") == "cancelled") == waiting
            cancelled += waiting
        assert lost_only(old, new, marks), (old, new)
    assert cancelled == told.others.cancelled
    assert cancelled or kind == "page"
