"""The texts that a run had read when it made a call, under names such as "page 6"."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Coalesce, Length

from agents import limits
from agents.models import Call, Source
from agents.rendering.hidden import hidden_spans
from agents.runs.exposures import each_was_shown, seen_by, shown_to
from memory.eligibility.quarantines import Quarantines
from memory.models import Record
from memory.rules.passages import Span
from memory.rules.quotation import quoted_spans

Kind = Source.Kind
_NOUNS: dict[str, str] = {
    Kind.USER_MESSAGE: "user message",
    Kind.OUTSIDER_MESSAGE: "outsider's message",
    Kind.HOSTED_SEARCH: "search result",
    Kind.RETRIEVAL: "retrieved text",
    Kind.HISTORY: "old history",
}
# Tag characters are an invisible copy of ASCII. U+0130 is the one letter whose lower case is two.
_FOLD = {0xE0000 + code: code for code in range(0x20, 0x7F)} | {0x130: ord("i")}
_FOLDED = re.compile(f"[{''.join(map(chr, _FOLD))}]")  # far quicker than translating
_BLOCK = re.compile(r"\s*+(?:[-<>\w]|```|~~~)")  # how a quotation starts, if not with a quote mark


def fold(text: str) -> str:
    """Lower-case a text and reveal tag characters, for searching. No character changes offset."""
    return (text if text.isascii() or not _FOLDED.search(text) else text.translate(_FOLD)).lower()


@dataclass
class SeenText:
    """A source or a recalled record. `text` is None if it is beyond the card's size limit."""

    id: str
    name: str  # such as "page 6"
    trusted: bool
    truncated: bool
    size: int
    uri: str = ""
    kind: str = ""  # of a source
    tool: str = ""  # that returned it
    from_user: bool = False  # not so in a sub-agent, whose "user" is often another model
    pasted: Sequence[list[int]] = ()
    call_id: str | None = None
    text: str | None = None
    recalled: bool = False
    quarantined: bool = False  # such a record is searched, but quoted only on its own page

    @property
    def whole(self) -> bool:
        return self.text is not None and not self.truncated

    @cached_property
    def folded(self) -> str:
        return fold(self.text or "")

    @cached_property
    def borrowed(self) -> list[Span]:
        """The spans of a user's message that were pasted, forwarded or quoted as a block."""
        text = (self.text or "") * self.from_user
        blocks = [span for span in quoted_spans(text) if _BLOCK.match(text, span[0])]
        return [(start, end) for start, end in self.pasted] + blocks

    def why_hidden(self, start: int, end: int) -> str:
        """Return why a person would not have seen most of this span, or "" if they would."""
        codes, reasons = self._hidden
        stretch = codes[start:end]
        return reasons[max(stretch)] if 2 * stretch.count(0) <= len(stretch) else ""

    @cached_property
    def _hidden(self) -> tuple[bytearray, list[str]]:
        """Return a reason's index for each character, which is fast even with a million spans."""
        codes, reasons = bytearray(len(self.folded)), {"": 0}
        for start, end, why in hidden_spans(self.text or ""):
            codes[start:end] = bytes([reasons.setdefault(why, len(reasons))]) * (end - start)
        return codes, list(reasons)


@dataclass(frozen=True)
class SeenTexts:
    sources: list[SeenText]
    indirect: int  # came through a store, perhaps from another user: never shown or searched
    unsearched: int  # how many things were seen but are not searched in full, `indirect` included
    total: int


def latest_texts(call: Call) -> list[SeenText]:
    """Load the last things that the run had read before the call, in a fixed number of queries."""
    return _load(call, order_of(call), limits.EVIDENCE_CHARS)


def seen_texts(call: Call) -> SeenTexts:
    """Load the same, and count all that the run had read, which takes longer in a long run."""
    sources = latest_texts(call)
    whole = sum(source.whole for source in sources)
    texts_only = Q(ref__startswith="src_") | Q(ref__startswith="mem_")
    total, shown = (
        rows.filter(texts_only).values("ref").distinct().count()
        for rows in (seen_by(call), shown_to(call))
    )
    return SeenTexts(sources, total - shown, total - whole, total)


def seen_by_each(calls: Sequence[Call]) -> dict[str, SeenTexts]:
    """Load the latest texts of one tenant's calls, by id, in as many queries as for one.

    The calls share their texts, so the names of those texts fit no single run.
    """
    if not calls:
        return {}
    rows = Call.objects.filter(id__in=[call.id for call in calls])
    pairs = each_was_shown(rows, most=limits.EVIDENCE_SOURCES)
    order = {ref: place for place, (_, ref) in enumerate(pairs) if ref}
    loaded = {each.id: each for each in _load(calls[0], order, limits.QUEUE_EVIDENCE_CHARS)}
    own: dict[str, list[SeenText]] = {call.id: [] for call in calls}
    for id, ref in dict.fromkeys(pairs):
        own[id] += [loaded[ref]] if ref in loaded else []
    counts = Counter(id for id, _ in pairs)
    found = {}
    for id, texts in own.items():
        total = len(texts) + (counts[id] == limits.EVIDENCE_SOURCES)  # it may have read more
        found[id] = SeenTexts(texts, 0, total - sum(each.whole for each in texts), total)
    return found


def order_of(call: Call) -> dict[str, int]:
    """Map the id of each of the last things that the run saw before the call to its position."""
    pairs = each_was_shown(Call.objects.filter(id=call.id), most=limits.EVIDENCE_SOURCES)
    return {ref: place for place, ref in enumerate(dict.fromkeys(ref for _, ref in pairs if ref))}


def _load(call: Call, order: dict[str, int], budget: int) -> list[SeenText]:
    """Return the sources and records in `order`, with up to `budget` characters of their text."""
    stored = Source.objects.filter(tenant_id=call.tenant_id)
    records = Record.objects.filter(tenant_id=call.tenant_id)
    sources = sources_of(call, order) + _recalled(call, records.filter(id__in=order), order)
    chosen = _within_budget(sources, budget)
    texts = dict(stored.filter(id__in=chosen).values_list("id", "text"))
    texts.update(records.filter(id__in=chosen).values_list("id", "text"))
    for source in sources:
        source.text = texts.get(source.id)
    return sources


def sources_of(call: Call, order: dict[str, int]) -> list[SeenText]:
    """Return the sources in `order` with their names, but without their text."""
    rows = Source.objects.filter(tenant_id=call.tenant_id, id__in=order).values(
        *("id", "kind", "uri", "trusted", "truncated", "pasted", "call_id"),
        size=Length("text"),
        tool=F("call__tool"),
        main=F("call__result_id"),
        delegator=Coalesce("run__parent", "run__branch_of", "run__planner"),
    )
    sources, counts = [], Counter[str]()
    for row in sorted(rows, key=lambda row: order[row["id"]]):
        noun = _noun(row["kind"], row["uri"], row["tool"], main=row["main"] == row["id"])
        if passed_on := row["kind"] == Kind.USER_MESSAGE and row["delegator"]:
            noun = "sub-agent's prompt"
        counts[noun] += 1
        sources.append(
            SeenText(
                id=row["id"],
                name=f"{noun} {counts[noun]}",
                uri="" if row["uri"].startswith("pratique:") else row["uri"],
                kind=row["kind"],
                tool=row["tool"] or "",
                from_user=row["kind"] == Kind.USER_MESSAGE and not passed_on,
                trusted=row["trusted"],
                truncated=row["truncated"],
                pasted=row["pasted"],
                size=row["size"],
                call_id=row["call_id"],
            )
        )
    return sources


def _recalled(call: Call, records: QuerySet[Record], order: dict[str, int]) -> list[SeenText]:
    """Return the records that the run had recalled, as poison can also arrive through memory."""
    rows = records.values("id", "taints", size=Length("text"), more=Length("detail"))
    rows_in_order = sorted(rows, key=lambda row: order[row["id"]])
    quarantined = (
        Quarantines.of(call.tenant_id).blocked([row["id"] for row in rows]) if rows else {}
    )
    return [
        SeenText(
            id=row["id"],
            name=f"{'untrusted ' * row['taints']}memory {number}",
            trusted=not row["taints"],
            truncated=row["more"] > 0,  # an outcome's detail, which the run may have been given
            size=row["size"],
            recalled=True,
            quarantined=row["id"] in quarantined,
        )
        for number, row in enumerate(rows_in_order, 1)
    ]


def _noun(kind: str, uri: str, tool: str | None, *, main: bool) -> str:
    if kind == Kind.TOOL_ERROR:
        return f"{tool} error"
    if kind != Kind.TOOL_OUTPUT:
        return _NOUNS.get(kind, kind)
    return "page" if main and uri.startswith(("http://", "https://")) else f"{tool} result"


def _within_budget(sources: list[SeenText], budget: int) -> list[str]:
    """Choose the texts to load: the user's, then the smallest, so a huge page displaces none."""
    chosen, left = [], budget
    for source in sorted(sources, key=lambda each: (not each.from_user, each.size)):
        if source.size <= left:
            chosen.append(source.id)
            left -= source.size
    return chosen
