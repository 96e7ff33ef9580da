"""Telling a copy of erased words from the same words that somebody had of their own.

Words reach another person only through a store or a recalled record. So the search follows the
lineage to the runs that may have been shown them, and then reads each person's text in the order
of time. A phrase in what their model wrote is a copy if it had reached them in one of those two
ways, and they had not typed it, fetched it or used it unprompted before. A word or two is too
little for that: it goes only from its own user's text, and from the readings of a store that it
was written to.

The erased text's own user also loses its whole sentences, wherever those stand.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from django.db.models import Q, QuerySet

from agents.db.bulk import chunks
from agents.models import Exposure, Run
from memory.erasure import texts
from memory.erasure.redaction import Phrases, Redactor
from memory.erasure.texts import Origin, Text, Texts
from memory.erasure.wording import Strength
from memory.models import Record
from memory.rules.passages import Span


@dataclass(frozen=True)
class Copy:
    """A row that loses some of its words."""

    user: str | None
    blot: Redactor


@dataclass(frozen=True)
class _Holder:
    """A text that holds some of the phrases."""

    text: Text  # without its value
    phrases: set[str]
    sure: set[str]  # those that count with no other next to them
    certain: set[str]  # those in a whole sentence of the erased text, if this is its own user's


@dataclass
class _Person:
    own: set[str] = field(default_factory=set)  # phrases that they had without the erased text
    shown: set[str] = field(default_factory=set)  # phrases that reached them from it


@dataclass
class Search:
    texts: Texts
    phrases: Phrases
    owner: str | None  # the user whose text is erased
    taken: Collection[str]  # the rows that go whole
    passages: Mapping[str, Sequence[Span]]  # of erased records, by source
    # Phrases that another person's model may well know without having been shown them.
    not_secret: set[str] = field(default_factory=set)

    copies: dict[str, Copy] = field(default_factory=dict)
    kept: set[str] = field(default_factory=set)  # rows that hold some of the words, and keep them

    _holders: dict[tuple[str, datetime, Origin], _Holder] = field(default_factory=dict)
    _read: set[str] = field(default_factory=set)  # runs
    _exposed: set[str] = field(default_factory=set)  # runs that may have been shown the words

    def run(self, *, also: Q, skip: Collection[str] = ()) -> None:
        """Fill `copies` and `kept`. `also` selects records to read that no lineage leads to.

        `skip` holds the runs of an erased user, which go whole. Whoever read a store that one of
        them wrote to has seen the run.
        """
        self._read.update(skip)
        refs = {*self.taken, *self.passages, *skip}
        first = self._read_runs(Run.objects.filter(user=self.owner).values_list("id", flat=True))
        first += self._hold(self.texts.of_records(self._records().filter(also)))
        for text in (holder.text for holder in first if holder.certain):
            refs.add(text.id)
            if text.run:
                refs.add(text.run)
                self._exposed.add(text.run)
        self._follow(refs)
        self._exposed.difference_update(skip)
        recalls = self._read_own_words()
        self._judge(recalls)

    def _follow(self, refs: set[str]) -> None:
        """Read the runs that saw `refs` and the records that cite them, and so on from those."""
        followed: set[str] = set()
        waiting: dict[str | None, set[str]] = defaultdict(set)  # records that hold phrases, by run

        def note(holders: Iterable[_Holder]) -> set[str]:
            records = [each.text for each in holders if each.sure and each.text.id[:4] == "mem_"]
            for text in records:
                waiting[text.run].add(text.id)
            return {text.id for text in records}

        note(self._holders.values())
        while refs := refs - followed:
            followed |= refs
            runs, citing = set[str](), set[str]()
            for ids in chunks(refs):
                runs.update(Exposure.objects.filter(ref__in=ids).values_list("run", flat=True))
                records = self._records().filter(citations__ref__in=ids).distinct()
                citing |= note(self._hold(self.texts.of_records(records)))
            self._exposed |= runs
            note(self._read_runs(runs))
            refs = citing.union(*(waiting.pop(run) for run in self._exposed & waiting.keys()))

    def _read_own_words(self) -> list[tuple[datetime, str, str]]:
        """Read where else those who hold the phrases may have them from. Returns their recalls."""
        if any(each.sure and each.text.origin == Origin.STORE for each in self._holders.values()):
            writes = self.texts.of_store_writes()
            self._hold(
                text for text in writes if text.run not in self._read or text.id in self.taken
            )
        users = {each.text.user for each in self._holders.values() if each.sure} - {None}
        runs = [
            id
            for ids in chunks(users)
            for id in Run.objects.filter(user__in=ids).values_list("id", flat=True)
        ]
        self._read_runs(runs)
        recalls = list(texts.recalls(runs))
        for ids in chunks({record for *_, record in recalls}):
            self._hold(self.texts.of_records(Record.objects.filter(id__in=ids)))
        held = {id for id, *_ in self._holders}
        return [recall for recall in recalls if recall[2] in held]

    def _judge(self, recalls: list[tuple[datetime, str, str]]) -> None:
        people: dict[str | None, _Person] = defaultdict(_Person)
        lost: dict[str, set[str]] = defaultdict(set)  # by row
        left: dict[str, set[str]] = defaultdict(set)
        stored: set[str] = set()  # what somebody wrote to a store as their own
        passed: set[str] = set()  # what was written to a store as a copy
        recalls.sort(reverse=True)
        for holder in sorted(self._holders.values(), key=_in_order):
            while recalls and recalls[-1][0] <= holder.text.at:
                _, user, record = recalls.pop()
                people[user].shown |= lost[record]
                people[user].own |= left[record]
            text, person = holder.text, people[holder.text.user]
            copied = holder.certain.union(*(holder.phrases & lost[id] for id in text.parents))
            repeated: set[str] = set()
            if text.id in self.taken:
                copied = holder.phrases
            elif text.run in self._exposed and text.origin == Origin.STORE:
                telling = self.phrases.at_least(Strength.PART, holder.phrases)
                copied |= (telling | (holder.phrases & passed)) - stored
            elif text.run in self._exposed and text.origin == Origin.MODEL:
                repeated = (holder.phrases & person.shown) - person.own
                copied |= repeated if self._is_owners(text) else repeated - self.not_secret
            if copied.isdisjoint(holder.sure) and text.id not in self.taken:
                copied = set()
            own = holder.phrases - copied
            lost[text.id] |= copied
            left[text.id] |= own
            person.shown |= copied
            person.own |= own - repeated
            if text.stored:
                stored |= own
                passed |= copied
            at_least, told = self.phrases.at_least, own - self.not_secret
            if at_least(Strength.PART, told) or at_least(Strength.VALUE, told & repeated):
                self.kept.add(text.id)
            if (copied or text.id in self.passages) and text.id not in self.taken:
                self.copies[text.id] = Copy(text.user, self._blotter(text, lost[text.id]))

    def _read_runs(self, run_ids: Iterable[str]) -> list[_Holder]:
        unread = set(run_ids) - self._read
        self._read |= unread
        return self._hold(self.texts.of_runs(unread))

    def _hold(self, found: Iterable[Text]) -> list[_Holder]:
        """Keep, and return, those of the texts that hold any phrase."""
        holders = []
        for text in found:
            sure, phrases = self._blotter(text).search(text.value)
            if phrases or text.id in self.passages:
                certain = self._certain(text, phrases) if self._is_owners(text) else set()
                holders.append(_Holder(replace(text, value=None), phrases, sure, certain))
                self._holders[text.id, text.at, text.origin] = holders[-1]
        return holders

    def _certain(self, text: Text, phrases: set[str]) -> set[str]:
        """The phrases that go with the whole sentences in this text, and with its passages."""
        sentences = Redactor(self.phrases, self.phrases.at_least(Strength.WHOLE, phrases))
        if spans := self.passages.get(text.id):
            rest = sentences.text(text.value, spans)
        elif sentences.only:
            rest = sentences(text.value)
        else:
            return set()
        return phrases - Redactor(self.phrases).search(rest)[1]

    def _blotter(self, text: Text, only: set[str] | None = None) -> Redactor:
        """Short phrases count, except in what another user's model wrote and cites nothing."""
        repeats = text.origin == Origin.STORE or bool(text.parents)
        return Redactor(self.phrases, only, short=repeats or self._is_owners(text))

    def _is_owners(self, text: Text) -> bool:
        return self.owner is not None and text.user == self.owner

    def _records(self) -> QuerySet[Record]:
        return Record.objects.filter(tenant_id=self.texts.tenant_id)


def _in_order(holder: _Holder) -> tuple[datetime, str]:
    """By time, and then by the time that its id holds."""
    return holder.text.at, holder.text.id.partition("_")[2]
