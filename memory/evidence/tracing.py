"""Where a run had seen an argument's value. This informs a reviewer; the gate never uses it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from agents import limits
from agents.gate.label import Label
from agents.masking.arguments import MASK
from agents.masking.spellings import Secrets, overwritten
from agents.models import Run
from memory.evidence.seen_text import SeenText, SeenTexts, fold
from memory.evidence.values import Value, destinations

_SHORTEST = 3  # characters; a shorter value would match almost any text
_LONGEST_QUOTE = 200
_CONTEXT = 160  # characters on each side of a quote
_MATCHES = 50  # examined for one value in one source
_NAMED = 3  # sources in one sentence
_MENTIONS = 10  # URLs, mail addresses and IBANs searched for from one value
_MENTION = re.compile(
    r"https?://[^\s<>\"')\]]++|(?<![\w.+-])[\w.+-]++@[\w-]++(?:\.[\w-]++)++"
    r"|\b[A-Z]{2}[0-9]{2}[A-Z0-9]{10,30}\b"
)
# ann@example.com is not "in" joann@example.com or ann@example.com.evil.test, nor 500 in 1,500.
_CONTINUES = re.compile(r"[a-z0-9_]|[.@+-][a-z0-9]|(?<=[0-9]),[0-9]")
# Nor does o'brien@example.com vouch for brien@example.com, or a URL for its own beginning.
# The letters are those of scripts that put spaces between words.
_LETTER = r"[^\W\u0e00-\u1cff\u2e80-\U0010ffff]"
_JOINED_BEFORE = re.compile(rf"[-+.@'\u2019%&/]*+{_LETTER}")  # matched backwards
_JOINED_AFTER = re.compile(rf"[-+.@/?#&=%~]*+{_LETTER}")


@dataclass(frozen=True)
class Sighting:
    source: SeenText
    start: int
    end: int
    hidden: str  # why a person would not have seen it there
    pasted: bool

    @property
    def users_own(self) -> bool:
        return self.source.from_user and not (self.pasted or self.hidden)

    @property
    def place(self) -> str:
        place = "text that the user pasted" if self.pasted else self.source.name
        return f"{place}, in hidden text" if self.hidden else place


@dataclass(frozen=True)
class Quote:
    source: SeenText
    hidden: str
    before: str
    match: str
    after: str


@dataclass(frozen=True)
class Finding:
    mention: str  # an address inside the value, or "" for the value as a whole
    sentence: str
    level: str = ""  # "warn" or "danger". Nothing is ever marked as safe.
    quotes: Sequence[Quote] = ()
    sightings: Sequence[Sighting] = ()  # the user's own words first, then the most worrying
    in_task: bool = False

    @property
    def only_untrusted(self) -> bool:
        """Whether the run had read it, and only in text that outsiders can write."""
        vouched = (
            each.source.trusted and not (each.hidden or each.pasted) for each in self.sightings
        )
        return bool(self.sightings) and not (self.in_task or any(vouched))


class Tracer:
    """Searches what a run had read for argument values, the first `EVIDENCE_SEARCHES` only."""

    def __init__(self, seen: SeenTexts, task: str, secrets: Sequence[str]) -> None:
        self._texts = seen
        self._task = task
        self._secrets = Secrets(secrets[: limits.CARD_VALUES])
        self._blanked: dict[str, str] = {}
        self._left = limits.EVIDENCE_SEARCHES

    def findings_by_name(self, values: list[Value], label: Label) -> dict[str, list[Finding]]:
        """Trace the values, destinations first, so that padding cannot use up the searches."""
        ordered = {each.name: each for each in (*destinations(values, label), *values)}
        return {name: self.findings(each) for name, each in ordered.items()}

    def findings(self, value: Value) -> list[Finding]:
        text = value.text.strip()
        if value.secret or not value.value or value.value is True or len(text) < _SHORTEST:
            return []
        mentions = dict.fromkeys(each.rstrip(".,;:!?") for each in _MENTION.findall(text))
        mentions.pop(text, None)
        found = [self._trace(text, "")]
        found += [self._trace(each, each) for each in islice(mentions, _MENTIONS)]
        if (more := len(mentions) - _MENTIONS) > 0:
            found.append(Finding("", f"Not searched for: {more} more addresses in it.", "warn"))
        return found

    def without_secrets(self, text: str, start: int = 0, end: int | None = None) -> str:
        """Return `text[start:end]` with secrets masked, even those only partly in the slice."""
        if text not in self._blanked:
            found = {at: "\0" * len(each) for at, each in self._secrets.find(text)}
            self._blanked[text] = overwritten(text, found)
        return re.sub("\0+", MASK, self._blanked[text][start:end])

    def _trace(self, text: str, mention: str) -> Finding:
        if not self._left:
            return Finding(mention, "Not searched for: the call has too many values.", "warn")
        self._left -= 1
        needle = fold(text)
        found = (_sighting(each, text, needle) for each in self._texts.sources)
        sightings = list(filter(None, found))
        sightings.sort(key=lambda each: (not each.users_own, not each.hidden, each.source.trusted))
        in_task = any(_is_same(text, self._task, *at) for at in _matches(fold(self._task), needle))
        finding = self._finding(text, mention, sightings, in_task=in_task)
        return replace(finding, sightings=sightings, in_task=in_task)

    def _finding(
        self, text: str, mention: str, sightings: list[Sighting], *, in_task: bool
    ) -> Finding:
        others = [each for each in sightings if not each.users_own]
        quotes = [self._quote(each) for each in others[:_NAMED] if not each.source.quarantined]
        places = _listed([each.place for each in others])
        asked = "the user's request" if len(others) < len(sightings) else ""
        if asked := asked or ("the run's task" if in_task else ""):
            also = f"; also in {places}" if others else ""
            return Finding(mention, f"In {asked}{also}.", "", quotes)
        partial = self._texts.unsearched > 0
        if not others and (page := self._page_at(text)):
            return Finding(mention, f"The address of {page}; not in the user's request.")
        if not others and len(text.split(maxsplit=1)) > 1:
            return Finding(mention, "Not found word for word.")
        if not others:
            where = "the text that was searched" if partial else "anything else the run read"
            return Finding(mention, f"Not in the user's request, nor in {where}.")
        level = "danger" if others[0].hidden else "" if others[0].source.trusted else "warn"
        sentence = f"{'In' if partial else 'Only in'} {places}; not in the user's request."
        return Finding(mention, sentence, level, quotes)

    def _page_at(self, uri: str) -> str:
        return next((each.name for each in self._texts.sources if each.uri == uri), "")

    def _quote(self, seen: Sighting) -> Quote:
        text, end = seen.source.text or "", min(seen.end, seen.start + _LONGEST_QUOTE)
        first, last = max(0, seen.start - _CONTEXT), end + _CONTEXT
        before, match, after = (
            self.without_secrets(text, start, stop)
            for start, stop in ((first, seen.start), (seen.start, end), (end, last))
        )
        before, after = "…" * (first > 0) + before, after + "…" * (last < len(text))
        return Quote(seen.source, seen.hidden, before, match, after)


def task_of(run: Run) -> str:
    """Return the task, if it can vouch for a value. A sub-agent's may be a model's writing."""
    return "" if run.delegated else run.task


def _sighting(source: SeenText, value: str, needle: str) -> Sighting | None:
    """Find the value, folded as `needle`, in a source. Prefer a match neither hidden nor pasted."""
    found = None
    for start, end in _matches(source.folded, needle):
        vouches = source.trusted or source.from_user
        if vouches and not _is_same(value, source.text or "", start, end):
            continue
        why = source.why_hidden(start, end)
        pasted = any(first < end and start < last for first, last in source.borrowed)
        found = Sighting(source, start, end, why, pasted)
        if not (why or pasted):
            break
    return found


def _is_same(value: str, text: str, start: int, end: int) -> bool:
    """Return whether a match is the value itself: no look-alike, and no part of another.

    Case counts in a path or URL, and beyond ASCII, where the Kelvin sign is an upper-case k.
    """
    written, backwards = text[start:end], text[max(0, start - 8) : start][::-1]
    alike = written == value or ((written + value).isascii() and "/" not in value)
    return alike and not (_JOINED_BEFORE.match(backwards) or _JOINED_AFTER.match(text, end))


def _matches(text: str, needle: str) -> Iterator[tuple[int, int]]:
    """Yield where a folded text holds a folded value."""
    end = 0
    for _ in range(_MATCHES):
        if (start := text.find(needle, end)) < 0:
            return
        end = start + len(needle)
        backwards = text[max(0, start - 2) : start + 1][::-1]
        joined = (needle[0].isalnum() and _CONTINUES.match(backwards, 1)) or (
            needle[-1].isalnum() and _CONTINUES.match(text, end)
        )
        if not joined:
            yield start, end


def _listed(places: list[str]) -> str:
    more = len(places) - _NAMED
    return " and ".join(places[:_NAMED] + [f"{more} more"] * (more > 0))
