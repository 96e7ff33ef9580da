"""Decisions in the agent's own trace."""

import asyncio

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from pratique_client import AsyncPratique, Request


@pytest.fixture
def spans(monkeypatch):
    monkeypatch.delenv("OTEL_SDK_DISABLED")
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return exporter.get_finished_spans


def test_each_decision_is_a_child_span_with_its_rule_and_no_payload(world, spans):
    async def turn():
        async with AsyncPratique() as pratique, pratique.run("ana") as run:
            await run.message("Mail me.", author="outsider")
            with trace.get_tracer("agent").start_as_current_span("turn"):
                return await run.decide(Request("send_email", {"to": "secret@example.com"}))

    [call] = asyncio.run(turn())
    decision, parent = spans()
    assert decision.parent.span_id == parent.context.span_id
    assert parent.start_time <= decision.start_time < decision.end_time <= parent.end_time
    assert dict(decision.attributes) == {
        "pratique.decision": "review",
        "pratique.rule": "tainted_high_risk",
        "pratique.call.id": call.id,
        "pratique.run.id": call.run,
        "gen_ai.tool.name": "send_email",
    }
