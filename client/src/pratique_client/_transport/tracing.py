"""Each decision as a span in the agent's own OpenTelemetry trace. No argument or text is in it."""

import sys
from collections.abc import Iterable

from pratique_client.models import Call


def record(calls: Iterable[Call], *, since: int) -> None:
    """Add a span for each decided call under the current span. `since` is in nanoseconds."""
    # A program that traces has imported this already. Any other should not pay for the import.
    if trace := sys.modules.get("opentelemetry.trace"):
        tracer = trace.get_tracer("pratique_client")
        for call in calls:
            attributes = {
                "pratique.decision": call.decision,
                "pratique.rule": call.rule,
                "pratique.call.id": call.id,
                "pratique.run.id": call.run,
                "gen_ai.tool.name": call.tool,
            }
            tracer.start_span("pratique.decide", attributes=attributes, start_time=since).end()
