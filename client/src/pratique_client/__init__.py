"""Put an AI agent's tool calls behind a Pratique service."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pratique_client.app import App, Approval, AsyncApp, Grant, Link, Reviewed
    from pratique_client.calls import relying_on
    from pratique_client.client import AsyncPratique, Pratique
    from pratique_client.errors import (
        AnswerLost,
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
        SnapshotInvalidated,
        Superseded,
        TextWithheld,
        ToolFailed,
        Unavailable,
    )
    from pratique_client.events import Event, EventPage
    from pratique_client.memory.model_tools import MemoryTools
    from pratique_client.memory.prompts import for_prompt
    from pratique_client.memory.records import (
        Admission,
        Attribute,
        Attribution,
        Claim,
        Confirmation,
        Forgetting,
        Material,
        Memory,
        Preference,
        Recall,
        Record,
        Seen,
        Snapshot,
        Stored,
        Withheld,
    )
    from pratique_client.models import Call, Output, Rendered, Request, RunStatus, Source
    from pratique_client.outcomes import Outcome
    from pratique_client.plans import Plan, Rule
    from pratique_client.readers import ReaderAnswer
    from pratique_client.runs import AsyncRun, Run
    from pratique_client.tools import Offer, Tool
else:

    def __getattr__(name: str) -> object:
        """Import a public name on its first use, so that the hook can start without httpx."""
        for module in _MODULES if name in __all__ else ():
            if name in (names := vars(import_module(f"{__name__}.{module}"))):
                return globals().setdefault(name, names[name])
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


_MODULES = (
    "app",
    "calls",
    "client",
    "errors",
    "events",
    "memory.model_tools",
    "memory.prompts",
    "memory.records",
    "models",
    "outcomes",
    "plans",
    "readers",
    "runs",
    "tools",
)

__all__ = [
    "Admission",
    "AnswerLost",
    "ApiError",
    "App",
    "Approval",
    "AsyncApp",
    "AsyncPratique",
    "AsyncRun",
    "Attribute",
    "Attribution",
    "Call",
    "Claim",
    "Confirmation",
    "Denied",
    "Edited",
    "Event",
    "EventPage",
    "Forgetting",
    "Grant",
    "InvalidCall",
    "Link",
    "Material",
    "Memory",
    "MemoryTools",
    "NoRun",
    "NotRun",
    "Offer",
    "Outcome",
    "OutcomeUnknown",
    "Output",
    "Pending",
    "Plan",
    "Pratique",
    "PratiqueError",
    "Preference",
    "ReaderAnswer",
    "Recall",
    "Record",
    "Rendered",
    "Request",
    "Reviewed",
    "Rule",
    "Run",
    "RunPaused",
    "RunStatus",
    "Seen",
    "Snapshot",
    "SnapshotInvalidated",
    "Source",
    "Stored",
    "Superseded",
    "TextWithheld",
    "Tool",
    "ToolFailed",
    "Unavailable",
    "Withheld",
    "for_prompt",
    "relying_on",
]
