from agents.models.audit import AuditEvent, StoredRequest
from agents.models.calls import Call, Edit, Vote
from agents.models.identity import STAFF_ROLES, Agent, EndUser, Key, Member, Person, Role, Tenant
from agents.models.runs import Exposure, KnownUrl, Run, Source, StoreWrite, TaintEvent
from agents.models.tools import Connector, LabelVersion, Tool

__all__ = [
    "STAFF_ROLES",
    "Agent",
    "AuditEvent",
    "Call",
    "Connector",
    "Edit",
    "EndUser",
    "Exposure",
    "Key",
    "KnownUrl",
    "LabelVersion",
    "Member",
    "Person",
    "Role",
    "Run",
    "Source",
    "StoreWrite",
    "StoredRequest",
    "TaintEvent",
    "Tenant",
    "Tool",
    "Vote",
]
