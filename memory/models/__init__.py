from memory.models.cases import Case, Clearance, Cover, Watch
from memory.models.namespaces import Attribute, Grant, Namespace, WriteLimit
from memory.models.records import Citation, Dispute, Record

__all__ = [
    "Attribute",
    "Case",
    "Citation",
    "Clearance",
    "Cover",
    "Dispute",
    "Grant",
    "Namespace",
    "Record",
    "Watch",
    "WriteLimit",
]
