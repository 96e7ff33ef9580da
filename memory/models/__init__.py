from memory.models.cases import Case, Cover, Reconciliation, ReleasePolicy, Ruling, Watch
from memory.models.erasures import Erasure, ErasurePart
from memory.models.imports import Import, ImportPart
from memory.models.namespaces import Attribute, Grant, Namespace, WriteLimit
from memory.models.records import Citation, Dispute, Record
from memory.models.retention import Retention
from memory.models.search import Embedding, Posting, SearchEntry
from memory.models.snapshots import Snapshot

__all__ = [
    "Attribute",
    "Case",
    "Citation",
    "Cover",
    "Dispute",
    "Embedding",
    "Erasure",
    "ErasurePart",
    "Grant",
    "Import",
    "ImportPart",
    "Namespace",
    "Posting",
    "Reconciliation",
    "Record",
    "ReleasePolicy",
    "Retention",
    "Ruling",
    "SearchEntry",
    "Snapshot",
    "Watch",
    "WriteLimit",
]
