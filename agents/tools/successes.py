"""The index of succeeded calls, in which a prerequisite finds the one that it asks for.

Only calls that some label requires are indexed. `Tenant.required` lists them, so reporting any
other result costs no query.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from django.db.models import Subquery

from agents import audit, limits
from agents.gate.label import Label
from agents.gate.limits import Prerequisite, read_output, same_values
from agents.gate.paths import UNREADABLE
from agents.ids import new_id
from agents.models import Call, Success, Tenant
from agents.text import canonical, digest

Required = Mapping[str, Mapping[str, str]]  # as `Tenant.required`


def key_for(call: Call, needed: Prerequisite) -> str | None:
    """Return the key of the calls that could meet a prerequisite of `call`, if any could."""
    same = ",".join(needed.same)
    salt = call.run.tenant.required.get(needed.tool, {}).get(same)
    return _key(call, same, salt) if salt else None


def output_of(text: str, kept_digest: str, *, altered: bool, masked: bool | None) -> Any:
    """Parse a stored result for a prerequisite, unless it was `altered` by a cut or a secret.

    `masked` is as `Source.masked`. The rest of a result with a credential can still be read.
    """
    # An erasure, even of a few words, leaves a digest that no longer fits the text.
    whole = text and not altered and (masked or digest(text) == kept_digest)
    return read_output(text) if whole else UNREADABLE


def add(call: Call) -> None:
    """Index a call that has succeeded."""
    if rows := list(_rows(call, call.run.tenant.required)):
        Success.objects.bulk_create(rows, ignore_conflicts=True)


def require(tenant_id: str, labels: Iterable[Label]) -> None:
    """Index from now on what these labels, which are all the tenant's, ask for.

    A new prerequisite gets a new salt, so what was indexed for an earlier one cannot pass for the
    newest call. The tenant's latest calls are indexed for it at once.
    """
    before = Tenant.objects.get(id=tenant_id).required
    required: dict[str, dict[str, str]] = {}
    added: dict[str, dict[str, str]] = {}
    for needed in (each for label in labels for each in label.requires):
        tool, same = needed.tool, ",".join(needed.same)
        salt = before.get(tool, {}).get(same)
        salt = salt or added.setdefault(tool, {}).setdefault(same, new_id("req"))
        required.setdefault(tool, {})[same] = salt
    Tenant.objects.filter(id=tenant_id).update(required=required)
    succeeded = Call.objects.filter(tenant_id=tenant_id, state=Call.State.SUCCEEDED)
    latest = Subquery(succeeded.order_by("-id").values("id")[: limits.BACKDATED_CALLS])
    calls = Call.objects.filter(id__in=latest, tool__in=added).select_related("run__planner")
    rows = (row for call in calls.iterator(100) for row in _rows(call, added))
    Success.objects.bulk_create(rows, batch_size=1000)


def _rows(call: Call, required: Required) -> Iterator[Success]:
    for same, salt in required.get(call.tool, {}).items():
        if key := _key(call, same, salt):
            yield Success(key=key, call_id=call.id)


def _key(call: Call, same: str, salt: str) -> str | None:
    if (values := same_values(filter(None, same.split(",")), call.arguments)) is None:
        return None
    conversation = (call.run.planner or call.run).conversation
    return audit.keyed(canonical([salt, conversation, values], what="arguments"))[:32]
