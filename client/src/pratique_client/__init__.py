"""Put an AI agent's tool calls behind a Pratique service."""

from pratique_client.client import AsyncPratique, Pratique
from pratique_client.errors import (
    ApiError,
    Denied,
    Edited,
    InvalidCall,
    NoRun,
    NotRun,
    OutcomeUnknown,
    Pending,
    PratiqueError,
    RunPaused,
    ToolFailed,
    Unavailable,
)
from pratique_client.models import (
    Call,
    Offer,
    Outcome,
    Output,
    Rendered,
    Request,
    RunStatus,
    Source,
)
from pratique_client.runs import AsyncRun, Run
from pratique_client.tools import Tool

__all__ = [
    "ApiError",
    "AsyncPratique",
    "AsyncRun",
    "Call",
    "Denied",
    "Edited",
    "InvalidCall",
    "NoRun",
    "NotRun",
    "Offer",
    "Outcome",
    "OutcomeUnknown",
    "Output",
    "Pending",
    "Pratique",
    "PratiqueError",
    "Rendered",
    "Request",
    "Run",
    "RunPaused",
    "RunStatus",
    "Source",
    "Tool",
    "ToolFailed",
    "Unavailable",
]
