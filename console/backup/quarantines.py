"""Opening a lost quarantine again. The log has ids and keyed digests, and never an address."""

from datetime import UTC, datetime

from agents import access, audit
from agents.errors import NotFound
from agents.identity.actors import Actor
from agents.models import Source
from console.backup.log import Entry
from memory.eligibility import watch_key
from memory.models import Case, Watch
from memory.quarantine import cases
from memory.quarantine.targets import Kind, Target, address

UNSEEN = "(known only by its digest)"
_COLUMNS: dict[str, str] = {Kind.SOURCE: "digest", Kind.URI: "uri_key", Kind.ORIGIN: "origin"}
_EVER = datetime(1900, 1, 1, tzinfo=UTC)


def reopen(actor: Actor, entry: Entry) -> str:
    """A target that is newer than the backup has nothing to cover, but may yet be fetched again."""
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
    Watch.objects.create(case=case, key=str(watch), since=since or _EVER, until=until)
    audit.record(actor, "quarantine.opened", case.id, **{**entry.detail, "covered": 0})
    return f"Opened as {case.id}. Nothing in the backup matches it. It catches what arrives."


def _find(actor: Actor, kind: str, watch: str, logged: str) -> str:
    """The target's value, from the sources that the case's watch matches. Empty if none does."""
    sources, column = access.in_tenant(Source, actor), _COLUMNS[kind]
    if kind == Kind.SOURCE and sources.filter(id=logged).exists():
        return logged
    keys = sources.values_list(column, flat=True).distinct().iterator()
    key = next((key for key in keys if watch_key(actor.tenant_id, column, key) == watch), None)
    if key is None or kind == Kind.ORIGIN:
        return key or ""
    matching = sources.filter(**{column: key})
    if kind == Kind.SOURCE:
        return matching.earliest("id").id
    for uri in matching.values_list("uri", flat=True).distinct():
        if audit.keyed(address(kind, uri)[0]) == logged:
            return uri
    raise NotFound("The sources from its URI have been erased, and the log does not have the URI.")


def _moment(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None
