"""The detectors' findings in what a call's run had read, quoted for its card."""

from dataclasses import dataclass

from agents.detection import findings
from agents.models import Call
from memory.evidence.seen_text import SeenText, SeenTexts
from memory.evidence.tracing import Tracer

_LISTED = 5
_QUOTES = 2  # for each finding
_QUOTE_CHARS = 400


@dataclass(frozen=True)
class Detected:
    title: str
    source: SeenText | None  # None if its text may not be shown here, as it may be another user's
    quotes: list[tuple[str, int]]  # each with the number of characters left out
    more: int


def for_card(call: Call, seen: SeenTexts, tracer: Tracer) -> dict[str, object]:
    found, sources = findings.behind(call), {each.id: each for each in seen.sources}
    listed = []
    for finding in found.order_by("id")[:_LISTED]:
        source, quotes = sources.get(finding.source_id), []
        if source and source.text:
            for start, end in finding.spans[:_QUOTES]:
                stop = min(end, start + _QUOTE_CHARS)
                quotes.append((tracer.without_secrets(source.text, start, stop), end - stop))
        more = len(finding.spans) - len(quotes)
        listed.append(Detected(finding.get_code_display(), source, quotes, more))
    return {"detected": listed, "more_detected": found.count() - len(listed)}
