"""A call's evidence in everyday words, for the user on whose behalf it was made.

It comes from the same search as a reviewer's, over only the texts that this user may read.
"""

import re
from dataclasses import dataclass

from agents.gate.label import Label
from agents.masking.arguments import secret_values
from agents.models import Call, Source
from agents.runs import people
from agents.tools import registry
from memory.eligibility.quarantines import Quarantines
from memory.evidence.seen_text import SeenText, SeenTexts, latest_texts
from memory.evidence.tracing import Finding, Quote, Sighting, Tracer
from memory.evidence.values import Value, destinations, marked_values

ORIGINS = ("user", "trusted", "untrusted", "unknown")

_DEFAULT = "This is the tool's default: your assistant left it out."
_PASTED = "text that you pasted"
_PLACES: dict[str, str] = {  # by the kind of source, or else by the scheme of its URI
    Source.Kind.USER_MESSAGE: "your message",
    Source.Kind.OUTSIDER_MESSAGE: "someone else's message",
    Source.Kind.ATTACHMENT: "an attachment",
    Source.Kind.PASTE: _PASTED,
    Source.Kind.HOSTED_SEARCH: "a web search",
    Source.Kind.HISTORY: "an earlier conversation",
    **dict.fromkeys(("http", "https"), "a web page"),
    **dict.fromkeys(("mid", "imap", "mailto"), "a mail"),
    "file": "a file",
}
_WORD_BREAK = re.compile(r"[_.-]+|(?<=[a-z])(?=[A-Z])")


@dataclass(frozen=True)
class Passage:
    """The text round a value, where the assistant read it."""

    uri: str
    before: str
    match: str
    after: str


@dataclass(frozen=True)
class Note:
    """Where a value came from or, if there is a `mention`, that address within it."""

    mention: str
    origin: str  # one of ORIGINS
    sentence: str
    warning: bool = False
    passage: Passage | None = None


@dataclass(frozen=True)
class Traced:
    value: Value
    destination: bool
    notes: list[Note]

    @property
    def doubtful(self) -> bool:
        return self.destination and any(note.warning for note in self.notes)


@dataclass(frozen=True)
class Evidence:
    action: str  # such as "Send a mail"
    values: list[Traced]  # doubtful destinations first, so that others cannot bury them


def evidence_of(call: Call, label: Label) -> Evidence:
    """Return what the call will do, and where each of its values came from."""
    values = marked_values(call, label)
    leading = {each.name for each in destinations(values, label)}
    tracer = Tracer(_readable(call), "", secret_values(call.arguments, label.secret_arguments))
    findings = tracer.findings_by_name(values, label)
    wording = _Wording(call)
    traced = []
    for value in values:
        destination = value.name in leading
        notes = [wording.note(each, value, destination) for each in findings[value.name]]
        if notes and notes[0].origin in ("user", "untrusted"):
            del notes[1:]  # the addresses in it came from the same place
        traced.append(Traced(value, destination, notes))
    traced.sort(key=lambda each: (not each.doubtful, not each.destination))
    return Evidence(action_of(call), traced)


def action_of(call: Call) -> str:
    """Return what the call does: "Add calendar entry" for the tool `add_calendar_entry`."""
    if call.executor == "smtp":
        return "Send a mail"
    return _WORD_BREAK.sub(" ", call.tool).strip().capitalize() or call.tool


def _readable(call: Call) -> SeenTexts:
    """Return the texts that the run had read, less those that its user may not read now.

    Those are not even searched, as a match would tell the user what they hold.
    """
    seen, run = latest_texts(call), call.run
    ids = [each.id for each in seen]
    stored = Source.objects.filter(id__in=ids, run__user_id=run.user_id, withheld=False)
    audiences = {each.id: each.audience for each in stored.only("audience")}
    open_to_user = {each for each in set(audiences.values()) if people.may_show(run, each)}
    blocked = Quarantines.of(call.tenant_id).blocked(ids)
    sources = [
        each
        for each in seen
        if each.id not in blocked and (each.recalled or audiences.get(each.id) in open_to_user)
    ]
    return SeenTexts(sources, indirect=0, unsearched=0, total=len(sources))  # a user sees no counts


class _Wording:
    """Puts the findings about one call into its user's words."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._reads_stores: dict[str, bool] = {}  # by tool

    def note(self, finding: Finding, value: Value, destination: bool) -> Note:
        mention, text = finding.mention, finding.mention or value.text.strip()
        leads_somewhere = destination or bool(mention)
        this = f"this {_noun(text)}" if leads_somewhere else "this"
        if value.default:
            return Note(mention, "unknown", _DEFAULT, warning=leads_somewhere)
        if not finding.sightings:
            if finding.level:  # it was not searched for
                return Note(mention, "unknown", "There was too much to check all of this.", True)
            if leads_somewhere:
                sentence = f"{this.capitalize()} was not found in what you wrote. Check it."
                return Note(mention, "unknown", sentence, warning=True)
            if self._call.edited or self._call.as_written:
                return Note(mention, "unknown", "This was not found in what you wrote.")
            return Note(mention, "unknown", "Your assistant wrote this.")
        first = finding.sightings[0]
        if first.users_own:
            return Note(mention, "user", f"You gave {this} yourself.")
        # A tool's output repeats its parts, such as the mails of an inbox. A part says more.
        alike = (each for each in finding.sightings if _danger(each) == _danger(first))
        seen = next((each for each in alike if each.source.uri), first)
        quote = next((each for each in finding.quotes if each.source is seen.source), None)
        trusted = not any(_danger(seen))
        return Note(
            mention,
            "trusted" if trusted else "untrusted",
            f"{this.capitalize()} came from {_place(seen)}, not from you.",
            warning=not trusted,
            passage=self._passage(quote) if quote else None,
        )

    def _passage(self, quote: Quote) -> Passage | None:
        if self._may_be_anothers(quote.source):
            return None
        return Passage(quote.source.uri, quote.before, quote.match, quote.after)

    def _may_be_anothers(self, source: SeenText) -> bool:
        """Return whether the text came out of memory or a store, where other users write too."""
        if source.tool and source.tool not in self._reads_stores:
            label = registry.tool_named(self._call.tenant_id, source.tool).label
            self._reads_stores[source.tool] = bool(label.reads)
        return source.recalled or self._reads_stores.get(source.tool, False)


def _danger(seen: Sighting) -> tuple[bool, bool]:
    """Return whether the text was hidden, and whether an outsider may have written it."""
    return bool(seen.hidden), seen.pasted or not seen.source.trusted


def _noun(text: str) -> str:
    if text.lower().startswith(("http://", "https://")):
        return "link"
    return "address" if "@" in text else "value"


def _place(seen: Sighting) -> str:
    source = seen.source
    if seen.pasted:
        place = _PASTED
    elif source.recalled:
        place = "your assistant's memory"
    elif source.kind == Source.Kind.USER_MESSAGE and not source.from_user:
        place = "another assistant's message"
    elif source.trusted and not source.from_user:
        place = "something that your assistant looked up"
    else:
        place = _PLACES.get(source.kind) or _PLACES.get(source.uri.partition(":")[0].lower(), "")
    place = place or "something that your assistant read"
    return f"hidden text in {place}" if seen.hidden else place
