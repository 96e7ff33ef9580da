"""Telling copies of erased words from the same words that someone else had independently.

Words reach another person only through a store or a recalled record. So the search follows the
lineage to the runs that may have been shown them, and then reads each person's text in time order.
A phrase that their model wrote is a copy if it had reached them in one of those two ways, and they
had not already typed it, fetched it or used it unprompted. A word or two is too little to judge by:
it is redacted only in its own user's text, and in reads of a store that it was written to.

Whole sentences of the erased text are also redacted anywhere in its own user's text.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from django.db.models import Q, QuerySet

from agents.db.bulk import Among
from agents.models import Exposure, Run
from agents.runs.exposures import exposed
from memory.erasure import stored_text
from memory.erasure.phrase_rules import Strength
from memory.erasure.redaction import Phrases, Redactor
from memory.erasure.stored_text import Origin, Text, Texts
from memory.models import Citation, Record
from memory.rules.passages import Span


@dataclass(frozen=True)
class Copy:
    """A row that holds a copy, with the redactor that removes the copied words."""

    user: str | None
    redactor: Redactor


@dataclass(frozen=True)
class Holder:
    """A text that contains some of the erased phrases."""

    text: Text  # without its value
    phrases: set[str]
    sure: set[str]  # the phrases that count as a match without a stronger one beside them
    certain: set[str]  # in the owner's own text: the phrases within a whole erased sentence


@dataclass
class _Person:
    own: set[str] = field(default_factory=set)  # phrases known without the erased text
    shown: set[str] = field(default_factory=set)  # phrases learnt from the erased text


@dataclass
class Search:
    texts: Texts
    phrases: Phrases
    owner: str | None  # the user whose text is erased
    taken: Collection[str]  # the rows that are erased whole
    passages: Mapping[str, Sequence[Span]]  # the spans that erased records quote, by source
    # Phrases that another person's model may well know without having been shown them.
    not_secret: set[str] = field(default_factory=set)

    copies: dict[str, Copy] = field(default_factory=dict)
    kept: set[str] = field(default_factory=set)  # rows whose matching words are not copies

    holders: dict[tuple[str, datetime, Origin], Holder] = field(default_factory=dict)
    _read: set[str] = field(default_factory=set)  # runs that have been read
    exposed: set[str] = field(default_factory=set)  # runs that may have been shown the words

    def run(self, *, also: Q, skip: Collection[str] = ()) -> None:
        """Fill `copies` and `kept`. `also` selects records to read that no lineage leads to.

        `skip` holds an erased user's runs, which are erased whole and so are not read. Their ids
        are still followed, as a run that read a store they wrote to has them as exposures.
        """
        self._read.update(skip)
        refs = {*self.taken, *self.passages, *skip}
        first = self._read_runs(Run.objects.filter(user=self.owner).values_list("id", flat=True))
        first += self._scan(self.texts.of_records(self._records().filter(also)))
        for text in (holder.text for holder in first if holder.certain):
            refs.add(text.id)
            if text.run:
                refs.add(text.run)
                self.exposed.add(text.run)
        self._follow(refs)
        self.exposed.difference_update(skip)
        recalls = self._read_own_words()
        self._find_copies(recalls)

    def run_again(self, *, skip: Collection[str]) -> None:
        """Read the runs anew, for what they have written since. Earlier findings still count."""
        self._read.clear()
        self.run(also=Q(pk__in=[]), skip=skip)

    def _follow(self, refs: set[str]) -> None:
        """Read the runs that saw `refs` and the records that cite them, and so on from those."""
        followed: set[str] = set()
        waiting: dict[str | None, set[str]] = defaultdict(set)  # records that hold phrases, by run

        def note(holders: Iterable[Holder]) -> set[str]:
            records = [each.text for each in holders if each.sure and each.text.id[:4] == "mem_"]
            for text in records:
                waiting[text.run].add(text.id)
            return {text.id for text in records}

        note(self.holders.values())
        while refs := refs - followed:
            followed |= refs
            saw = exposed(Run, Exposure.objects.filter(Among(refs, "ref")))
            runs = set(saw.values_list("id", flat=True))
            citations = Citation.objects.filter(Among(refs, "ref"))
            records = self._records().filter(id__in=citations.values("record"))
            citing = note(self._scan(self.texts.of_records(records)))
            self.exposed |= runs
            note(self._read_runs(runs))
            refs = citing.union(*(waiting.pop(run) for run in self.exposed & waiting.keys()))

    def _read_own_words(self) -> list[tuple[datetime, str, str]]:
        """Read the other texts of people who hold the phrases, and return their recalls."""
        if any(each.sure and each.text.origin == Origin.STORE for each in self.holders.values()):
            writes = self.texts.of_store_writes()
            self._scan(
                text for text in writes if text.run not in self._read or text.id in self.taken
            )
        users = {each.text.user for each in self.holders.values() if each.sure}
        theirs = Run.objects.filter(Among(filter(None, users), "user"))
        runs = list(theirs.values_list("id", flat=True))
        self._read_runs(runs)
        recalls = list(stored_text.recalls(runs))
        recalled = Record.objects.filter(Among({record for *_, record in recalls}))
        self._scan(self.texts.of_records(recalled))
        held = {id for id, *_ in self.holders}
        return [recall for recall in recalls if recall[2] in held]

    def _find_copies(self, recalls: list[tuple[datetime, str, str]]) -> None:
        """Go through the holders in time order, deciding which of their phrases are copies."""
        people: dict[str | None, _Person] = defaultdict(_Person)
        lost: dict[str, set[str]] = defaultdict(set)  # by row
        left: dict[str, set[str]] = defaultdict(set)
        stored: set[str] = set()  # phrases that someone wrote to a store as their own
        passed: set[str] = set()  # phrases that were written to a store as a copy
        recalls.sort(reverse=True)
        for holder in sorted(self.holders.values(), key=_in_order):
            while recalls and recalls[-1][0] <= holder.text.at:
                _, user, record = recalls.pop()
                people[user].shown |= lost[record]
                people[user].own |= left[record]
            text, person = holder.text, people[holder.text.user]
            copied = holder.certain.union(*(holder.phrases & lost[id] for id in text.parents))
            repeated: set[str] = set()
            if text.id in self.taken:
                copied = holder.phrases
            elif text.run in self.exposed and text.origin == Origin.STORE:
                distinctive = self.phrases.at_least(Strength.PART, holder.phrases)
                copied |= (distinctive | (holder.phrases & passed)) - stored
            elif text.run in self.exposed and text.origin == Origin.MODEL:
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
                self.copies[text.id] = Copy(text.user, self._redactor(text, lost[text.id]))

    def _read_runs(self, run_ids: Iterable[str]) -> list[Holder]:
        unread = set(run_ids) - self._read
        self._read |= unread
        return self._scan(self.texts.of_runs(unread))

    def _scan(self, found: Iterable[Text]) -> list[Holder]:
        """Remember and return those of the texts that contain any phrase."""
        holders = []
        for text in found:
            sure, phrases = self._redactor(text).search(text.value)
            if phrases or text.id in self.passages:
                certain = self._certain(text, phrases) if self._is_owners(text) else set()
                if was := self.holders.get((text.id, text.at, text.origin)):  # redacted since?
                    phrases, sure = phrases | was.phrases, sure | was.sure
                    certain |= was.certain
                holders.append(Holder(replace(text, value=None), phrases, sure, certain))
                self.holders[text.id, text.at, text.origin] = holders[-1]
        return holders

    def _certain(self, text: Text, phrases: set[str]) -> set[str]:
        """Return the phrases that vanish when whole sentences and passages are redacted."""
        sentences = Redactor(self.phrases, self.phrases.at_least(Strength.WHOLE, phrases))
        if spans := self.passages.get(text.id):
            rest = sentences.text(text.value, spans)
        elif sentences.only:
            rest = sentences(text.value)
        else:
            return set()
        return phrases - Redactor(self.phrases).search(rest)[1]

    def _redactor(self, text: Text, only: set[str] | None = None) -> Redactor:
        """Short phrases count in store reads, in text with parents and in the owner's text."""
        repeats = text.origin == Origin.STORE or bool(text.parents)
        return Redactor(self.phrases, only, short=repeats or self._is_owners(text))

    def _is_owners(self, text: Text) -> bool:
        return self.owner is not None and text.user == self.owner

    def _records(self) -> QuerySet[Record]:
        return Record.objects.filter(tenant_id=self.texts.tenant_id)


def _in_order(holder: Holder) -> tuple[datetime, str]:
    """Sort by time, and then by the timestamp inside the id."""
    return holder.text.at, holder.text.id.partition("_")[2]
