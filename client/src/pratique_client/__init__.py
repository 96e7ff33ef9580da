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
    Superseded,
    ToolFailed,
    Unavailable,
)
from pratique_client.memory_tools import MemoryTools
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
from pratique_client.prompts import for_prompt
from pratique_client.records import (
    Admission,
    Attribute,
    Attribution,
    Claim,
    Confirmation,
    Preference,
    Recall,
    Record,
    Stored,
    Withheld,
)
from pratique_client.runs import AsyncRun, Run
from pratique_client.support import relying_on
from pratique_client.tools import Tool

__all__ = [
    "Admission",
    "ApiError",
    "AsyncPratique",
    "AsyncRun",
    "Attribute",
    "Attribution",
    "Call",
    "Claim",
    "Confirmation",
    "Denied",
    "Edited",
    "InvalidCall",
    "MemoryTools",
    "NoRun",
    "NotRun",
    "Offer",
    "Outcome",
    "OutcomeUnknown",
    "Output",
    "Pending",
    "Pratique",
    "PratiqueError",
    "Preference",
    "Recall",
    "Record",
    "Rendered",
    "Request",
    "Run",
    "RunPaused",
    "RunStatus",
    "Source",
    "Stored",
    "Superseded",
    "Tool",
    "ToolFailed",
    "Unavailable",
    "Withheld",
    "for_prompt",
    "relying_on",
]
