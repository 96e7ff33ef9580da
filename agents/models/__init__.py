from agents.models.audit import AuditEvent, AuditHead, StoredRequest
from agents.models.calls import Call, Edit, Vote
from agents.models.identity import STAFF_ROLES, Agent, EndUser, Key, Member, Person, Role, Tenant
from agents.models.marks import Mark
from agents.models.plans import Plan, Reader, StandingPlan
from agents.models.restores import Doubt, LostChange, Restore
from agents.models.runs import Exposure, KnownUrl, Run, Source, StoreWrite, TaintEvent
from agents.models.tools import Connector, LabelVersion, Tool

__all__ = [
    "STAFF_ROLES",
    "Agent",
    "AuditEvent",
    "AuditHead",
    "Call",
    "Connector",
    "Doubt",
    "Edit",
    "EndUser",
    "Exposure",
    "Key",
    "KnownUrl",
    "LabelVersion",
    "LostChange",
    "Mark",
    "Member",
    "Person",
    "Plan",
    "Reader",
    "Restore",
    "Role",
    "Run",
    "Source",
    "StandingPlan",
    "StoreWrite",
    "StoredRequest",
    "TaintEvent",
    "Tenant",
    "Tool",
    "Vote",
]
