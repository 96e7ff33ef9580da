# This file only gathers the models, so every import is an export.
# ruff: noqa: F401
# mypy: implicit-reexport
from agents.models.audiences import NamedAudience
from agents.models.audit import AuditEvent, AuditHead, Horizon, StoredRequest
from agents.models.calls import Call, Edit, Vote
from agents.models.findings import Finding
from agents.models.fingerprints import Fingerprint
from agents.models.forms import SealedForm
from agents.models.groups import Reservation, ReviewGroup, Route, Seat
from agents.models.identity import (
    STAFF_ROLES,
    Agent,
    App,
    EndUser,
    Key,
    Member,
    Person,
    Role,
    Tenant,
)
from agents.models.limits import BudgetTotal, Success
from agents.models.marks import Mark
from agents.models.notifications import Channel, Notice
from agents.models.plans import Plan, Reader, StandingPlan
from agents.models.restores import Doubt, LostChange, Restore, Timeline
from agents.models.runs import Exposure, KnownUrl, Run, Source, StoreTotal, StoreWrite, TaintEvent
from agents.models.tallies import DecisionTally
from agents.models.tools import Connector, LabelVersion, Tool
