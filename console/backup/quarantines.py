"""Opening a lost quarantine again. The log has ids and keyed digests, and never an address."""

from datetime import datetime

from agents import access, audit
from agents.actors import Actor
from agents.errors import NotFound
from agents.models import Source
from agents.text import digest
from console.backup.log import Entry
from memory.eligibility import addresses
from memory.eligibility.addresses import watch_key
from memory.models import Case, Watch
from memory.quarantine import cases
from memory.quarantine.targets import EVER, Kind, Target

UNSEEN = "(known only by its digest)"


def reopen(actor: Actor, entry: Entry) -> str:
    """Open the case again. If nothing in the backup matches, it still catches later fetches."""
    kind, watch = entry.detail["kind"], entry.detail.get("watch_digest")
    since, until = (_moment(entry.detail.get(name)) for name in ("since", "until"))
    reason = (
        f"Opened again after a restore. {entry.actor_name} opened it as {entry.subject} on "
        f"{entry.at:%Y-%m-%d at %H:%M} UTC. The log does not keep their reason."
    )
    value = _find(actor, kind, watch, entry.detail["target"]) if watch else entry.detail["target"]
    if value:
        target = Target(kind, value, since, until)
        return f"Opened as {cases.open_case(actor=actor, target=target, reason=reason).id}."
    case = Case.objects.create(
        tenant_id=actor.tenant_id,
        target_kind=kind,
        target=UNSEEN,
        since=since,
        until=until,
        reason=reason,
        opened_by=actor.name,
        second_person=cases.second_person_required(actor.tenant_id),
    )
    Watch.objects.create(case=case, key=str(watch), since=since or EVER, until=until)
    audit.record(actor, "quarantine.opened", case.id, **{**entry.detail, "covered": 0})
    return f"Opened as {case.id}. Nothing in the backup matches it. It catches what arrives."


def _find(actor: Actor, kind: str, watch: str, logged: str) -> str:
    """Recover the target's value from the sources that match the watch key, or return ""."""
    sources = access.in_tenant(Source, actor)
    if kind == Kind.SOURCE:
        if sources.filter(id=logged).exists():
            return logged
        texts = sources.values_list("digest", flat=True).distinct().iterator()
        named = (text for text in texts if watch_key(actor.tenant_id, "digest", text) == watch)
        text = next(named, None)
        return sources.filter(digest=text).earliest("id").id if text else ""
    places = sources.values(*addresses.COLUMNS, "uri").distinct().iterator()
    matching = [each for row in places if watch in addresses.watch_keys(each := Source(**row))]
    found = [addresses.address(actor.tenant_id, kind, source.uri) for source in matching]
    # An erased URI is cut back to its origin, and so no longer names the page.
    values = [
        place.value
        for place, source in zip(found, matching, strict=True)
        if kind == Kind.ORIGIN or digest(place.value) == source.uri_key
    ]
    if matching and not values:
        raise NotFound("The sources from its URI have been erased, and the log lacks the URI.")
    return max(values, key=lambda value: audit.keyed(value) == logged, default="")


def _moment(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None
