"""The admission decision: whether a proposal's evidence supports a record, and of what authority.

Each proposal carries facts that the server looked up. Nothing is taken on the caller's word.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from agents import limits
from memory.rules import attributes, claims, clauses, names, passages, quotation, verdicts
from memory.rules.attributes import Listing, holds
from memory.rules.authority import ADMIN, EXTERNAL, SYSTEM, USER
from memory.rules.claims import Claim
from memory.rules.passages import Span, fold
from memory.rules.statements import Statement
from memory.rules.terms import Terms
from memory.rules.verdicts import Verdict

EXCERPT = "This is an excerpt of a longer passage."
COPIED_CHARS = 16  # shorter text turns up in any page by chance
_PLAIN_NAME = re.compile(r"[\w.@-]{1,40}(:[\w.@-]{1,40})?")


@dataclass(frozen=True)
class Writer:
    tainted: bool
    private: bool
    shared: bool = False  # the run is writing to a shared namespace


@dataclass(frozen=True)
class Evidence:
    """A source that the run holds."""

    id: str
    kind: str
    text: str
    trusted: bool
    pasted: Sequence[Span] = ()
    truncated: bool = False
    relayed: bool = False  # a child run's "user" message, which a parent model may have written


@dataclass(frozen=True)
class Draft:
    """The record that admission would store, with the authority it has once in use."""

    kind: str
    text: str
    authority: str
    taints: bool
    cites: tuple[str, ...] = ()
    caveats: Sequence[str] = ()
    claims: Sequence[Claim] = ()
    span: Span = (0, 0)
    terms: Terms = field(default_factory=Terms)
    follows_seen: bool = True
    about: str = ""


Judgement = tuple[Verdict, Draft | None]


@dataclass(frozen=True)
class Observation:
    """A passage of a source. Of the user's own words, in their own namespace, it is a fact."""

    source: Evidence | None
    passage: str
    about: str = ""
    # The texts of the run's untrusted sources that hold a given word.
    untrusted: Callable[[str], Iterable[str]] = lambda _: ()

    def judge(self, writer: Writer) -> Judgement:
        if not (source := self.source):
            return verdicts.UNKNOWN_SOURCE, None
        if not (places := passages.find(self.passage, source.text)):
            return verdicts.PASSAGE_NOT_FOUND, None
        place, from_user = places[0], source.kind == "user_message"
        place, quotations = _with_names(place, source) if from_user else (place, [])
        if from_user and not next(quotation.split(place, quotations))[1]:
            parts, whole = clauses.widen(place, source.text, tainted=writer.tainted)
        else:
            span, whole = passages.widen(place, source.text)
            parts = [span]
        span = next((part for part in parts if part[1] > place[0]), parts[-1])
        text = clauses.GAP.join(source.text[slice(*part)] for part in parts)
        cut_short = not whole or (source.truncated and not source.text[parts[-1][1] :].strip())
        quoted = any(q for part in parts for _, q in quotation.split(part, quotations))
        own = from_user and not (quoted or source.relayed or writer.shared)
        word = max(re.findall(r"[A-Za-z0-9]+", source.text[slice(*place)]), key=len, default="")
        if (
            own
            and writer.tainted
            and _is_copied([self.passage, text], lambda: self.untrusted(word))
        ):
            own, quoted = False, True
        about = "" if own and writer.tainted and not clauses.says_enough(text) else self.about
        from_tool = source.trusted and source.kind == "tool_output"
        rest = f"{source.text[: place[0]]}\n{source.text[place[1] :]}" if from_user else ""
        draft = Draft(
            "observation",
            text,
            authority=USER if own else SYSTEM if from_tool else EXTERNAL,
            taints=not own and (quoted or not source.trusted),
            cites=(source.id,),
            caveats=passages.limiting(text) + ([EXCERPT] if cut_short else []),
            span=span,
            about=about and clauses.without_secrets_of(about, rest),
        )
        added = source.text[parts[0][0] : place[0]] + source.text[place[1] : parts[-1][1]]
        if re.search(r"\w", added):
            return verdicts.WIDENED_FACT if own else verdicts.WIDENED, draft
        return verdicts.FACT if own else verdicts.OBSERVED, draft


@dataclass(frozen=True)
class Preference:
    source: Evidence | None
    passage: str
    terms: Terms
    listing: Listing
    untrusted: Callable[[], Iterable[str]] = tuple  # the texts of the run's untrusted sources
    next_message: Callable[[], str] = str  # what the user said after `source`, if anything

    def judge(self, writer: Writer) -> Judgement:
        if self.listing.risk == "permission":
            return verdicts.PERMISSION, None
        if not (source := self.source):
            return verdicts.UNKNOWN_SOURCE, None
        if source.kind != "user_message":
            return verdicts.NOT_USERS_MESSAGE, None
        if writer.shared:
            return verdicts.SHARED_PREFERENCE, None
        if not (places := passages.find(self.passage, source.text)):
            return verdicts.PASSAGE_NOT_FOUND, None
        quoted = _quoted(source)
        readings = [(self._said(source, place, quoted), place) for place in places]
        own = [(said, place) for said, place in readings if said is not None]
        if not own:
            return verdicts.QUOTATION, None
        said, place = max(own, key=lambda reading: reading[0])
        span, _ = passages.widen(place, source.text)
        if writer.tainted and _is_copied([self.passage, source.text[slice(*span)]], self.untrusted):
            return verdicts.QUOTATION, None

        listed = self.listing.spelling_of(self.terms.value)
        terms = replace(self.terms, value=listed or self.terms.value)
        draft = Draft(
            "preference", terms.text(), USER, False, (source.id,), terms.caveats(), (), span, terms
        )
        if self.listing.risk != "low" or not self.listing.values:
            return verdicts.CONSEQUENTIAL, draft
        if not listed:
            return verdicts.UNLISTED_VALUE, draft
        if writer.tainted:
            return verdicts.TAINTED_PREFERENCE, draft
        if source.relayed or not (said and self._adds_no_model_text(source, quoted)):
            return verdicts.NOT_IN_WORDS, draft
        statement = Statement(terms, self.listing.values)
        if (
            source.truncated  # the part that was cut off may take it back
            or not statement.is_made_by(source.text, quoted)
            or statement.is_withdrawn_by(self.next_message())
        ):
            return verdicts.NOT_PLAIN, draft
        return verdicts.USERS_WORDS, draft

    def _said(self, source: Evidence, place: Span, quoted: list[Span]) -> bool | None:
        """Whether the user's own words at `place` hold the value. None if it is a quotation."""
        parts = [(source.text[slice(*part)], q) for part, q in quotation.split(place, quoted)]
        own = [text for text, is_quoted in parts if not is_quoted and re.search(r"\w", text)]
        theirs = [text for text, is_quoted in parts if is_quoted]
        if any(holds(text, self.terms.value) for text in own):
            # A passage may be cut from the middle of a word.
            around = source.text[max(place[0] - 2, 0) : place[1] + 2]
            return holds(around, self.terms.value)
        # 'Make it "monthly"' quotes only the value, so hold it for the user to confirm.
        named = all(attributes.plain(t[1:-1]) == attributes.plain(self.terms.value) for t in theirs)
        return False if own and named else None

    def _adds_no_model_text(self, source: Evidence, quoted: list[Span]) -> bool:
        """Whether the subject, scope and conditions are short names or the user's own words."""
        terms, parts = self.terms, quotation.split((0, len(source.text)), quoted)
        own = "\n".join(source.text[slice(*part)] for part, is_quoted in parts if not is_quoted)
        fields = [terms.subject, *terms.scope, *terms.conditions, *terms.conditions.values()]
        return all(
            _PLAIN_NAME.fullmatch(text) or _names_own_words(text, own) for text in map(str, fields)
        )


@dataclass(frozen=True)
class Receipt:
    """An outcome, from the gate's own record of a call."""

    call: str
    tool: str
    state: str
    finished_at: datetime | None
    result: str | None

    def judge(self, writer: Writer) -> Judgement:
        if self.state not in ("succeeded", "failed") or not self.finished_at:
            return verdicts.NO_RECEIPT, None
        at = f"{self.finished_at.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
        text = f"{self.tool} {self.state} at {at} ({self.call})."
        cites = (self.result,) if self.result else ()
        return verdicts.RECEIPT, Draft("outcome", text, SYSTEM, False, cites, follows_seen=False)


@dataclass(frozen=True)
class Read:
    """An outcome, from a passage of a trusted tool's output."""

    source: Evidence | None
    passage: str

    def judge(self, writer: Writer) -> Judgement:
        verdict, draft = Observation(self.source, self.passage).judge(writer)
        if draft and draft.authority == SYSTEM:
            return verdicts.AUTHORITATIVE_READ, replace(draft, kind="outcome")
        return verdict if verdict == verdicts.PASSAGE_NOT_FOUND else verdicts.NO_RECEIPT, None


@dataclass(frozen=True)
class Parent:
    """A record that the run may read, and that is in use."""

    claims: Sequence[Claim]
    taints: bool
    citable: bool = True  # false if the write is to a shared namespace that does not hold it


@dataclass(frozen=True)
class Summary:
    claims: Sequence[tuple[str, Sequence[str]]]  # each text, and the ids that it cites
    parents: Mapping[str, Parent]

    def judge(self, writer: Writer) -> Judgement:
        cited = tuple(dict.fromkeys(id for _, ids in self.claims for id in ids))
        if not all(ids for _, ids in self.claims):
            return verdicts.UNKNOWN_RECORD, None
        if refusal := _citation_refusal(cited, self.parents):
            return refusal, None
        made, lines = [], []
        for said, ids in self.claims:
            made.append(claims.derive(said, {id: self.parents[id].claims for id in ids}))
            lines.append(made[-1].line())
            if len(text := "\n".join(lines)) > limits.SUMMARY_CHARS:
                return verdicts.TOO_BROAD, None
        if len({base for claim in made for base in claim.bases}) > limits.BASES_PER_SUMMARY:
            return verdicts.TOO_BROAD, None
        taints = writer.tainted or any(self.parents[id].taints for id in cited)
        caveats = list(dict.fromkeys(caveat for claim in made for caveat in claim.caveats))
        draft = Draft("summary", text, claims.weakest(made), taints, cited, caveats, made)
        repaired = any(claim.left_out() for claim in made)
        return verdicts.CAVEATS_ATTACHED if repaired else verdicts.SUMMARISED, draft


@dataclass(frozen=True)
class Procedure:
    text: str
    cites: Sequence[str] = ()
    parents: Mapping[str, Parent] = field(default_factory=dict)

    def judge(self, writer: Writer) -> Judgement:
        if refusal := _citation_refusal(self.cites, self.parents):
            return refusal, None
        text, cites = self.text.strip(), tuple(dict.fromkeys(self.cites))
        draft = Draft("procedure", text, ADMIN, False, cites, passages.limiting(text))
        return verdicts.PROCEDURE_REVIEW, draft


Proposal = Observation | Preference | Receipt | Read | Summary | Procedure


def decide(writer: Writer, proposal: Proposal) -> Judgement:
    try:
        verdict, draft = proposal.judge(writer)
    except Exception:  # noqa: BLE001 - whatever went wrong, the answer is no
        return verdicts.ADMISSION_ERROR, None
    if draft and not verdict.awaits and writer.shared and writer.tainted and writer.private:
        return verdicts.SHARED_WRITE, draft
    return verdict, draft


def _quoted(source: Evidence) -> list[Span]:
    return quotation.quoted_spans(source.text, source.pasted)


def _with_names(place: Span, source: Evidence) -> tuple[Span, list[Span]]:
    """Return `place` with the whole of each quoted name that it cuts, and the other quotations."""
    quoted = _quoted(source)
    near = [
        (start, end)
        for start, end in quoted
        if place[0] - passages.REACH < end and start < place[1] + passages.REACH
    ]
    named = set(names.among(near, source.text)).difference(source.pasted)
    for start, end in named:
        if start < place[1] and place[0] < end:
            place = min(start, place[0]), max(end, place[1])
    return place, [span for span in quoted if span not in named]


def _is_copied(texts: Iterable[str], untrusted: Callable[[], Iterable[str]]) -> bool:
    """Whether one of the texts is also in one of the run's untrusted sources."""
    wanted = {fold(text).casefold().rstrip(".") for text in texts}
    wanted = {text for text in wanted if len(text) >= COPIED_CHARS}
    pages = (fold(text).casefold() for text in untrusted()) if wanted else ()
    return any(text in page for page in pages for text in wanted)


def _names_own_words(text: str, own: str) -> bool:
    name, _, words = text.partition(":")
    return holds(own, text) or bool(_PLAIN_NAME.fullmatch(name) and holds(own, words))


def _citation_refusal(ids: Sequence[str], parents: Mapping[str, Parent]) -> Verdict | None:
    if not all(id in parents for id in ids):
        return verdicts.UNKNOWN_RECORD
    return None if all(parents[id].citable for id in ids) else verdicts.OTHER_NAMESPACE
