"""The tools of a tenant. A harness registers their definitions; only an admin labels them."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from django.db import transaction
from django.db.models import Q, QuerySet

from agents import audit, limits, states
from agents.actors import Actor
from agents.db import locks
from agents.db.compiled import compiled
from agents.errors import Conflict, FieldError, Invalid, TooLarge
from agents.gate.audience import UNNAMED
from agents.gate.fields import require_known
from agents.gate.label import Label
from agents.models import Call, LabelVersion, NamedAudience, ReviewGroup, Role, Tool
from agents.text import exact
from agents.tools import successes
from agents.tools.definitions import UNKNOWN, Definition, check_tool_name


def tools_of(tenant_id: str) -> QuerySet[Tool]:
    return Tool.objects.filter(tenant_id=tenant_id).order_by("name")


def look_up(tenant_id: str, names: Iterable[str]) -> dict[str, Tool]:
    """Return tools by name. An unknown name gets an unsaved, unlabelled tool."""
    names = set(names)
    known = {tool.name: tool for tool in _named(tenant_id, names)}
    return {name: known.get(name) or Tool(tenant_id=tenant_id, name=name) for name in names}


@compiled
def _named(tenant_id: str, names: Collection[str]) -> QuerySet[Tool]:
    return Tool.objects.filter(tenant_id=tenant_id, name__in=names)


def tool_named(tenant_id: str, name: str) -> Tool:
    return look_up(tenant_id, [name])[name]


def needing_attention(tenant_id: str) -> QuerySet[Tool]:
    return tools_of(tenant_id).filter(Q(label_version=0) | Q(previous_definition__isnull=False))


def register_tools(*, actor: Actor, definitions: list[Definition]) -> list[Tool]:
    """Record definitions. A suggested label is only shown to admins; it decides nothing."""
    actor.require(Role.AGENT)
    if new := unregistered(actor.tenant_id, definitions):
        _register(actor, new, [definition.checked_digest() for definition in new])
    tools = look_up(actor.tenant_id, (definition.name for definition in definitions))
    return [tools[definition.name] for definition in definitions]


def unregistered(tenant_id: str, definitions: list[Definition]) -> list[Definition]:
    """Leave out the tools that are stored just as given, which need no check, lock or write."""
    for definition in definitions:
        check_tool_name(definition.name)
    tools = look_up(tenant_id, (definition.name for definition in definitions))
    names = {each.name for each in definitions if not _is_stored(each, tools[each.name])}
    return [each for each in definitions if each.name in names]


def _is_stored(definition: Definition, tool: Tool) -> bool:
    stored = dict(tool.definition or {})
    same_name = definition.own_name in ("", stored.pop("own_name", ""))
    given = [definition.as_stored(), definition.suggested_label]
    return same_name and json.dumps(given) == json.dumps([stored, tool.suggested_label])


@transaction.atomic
def _register(actor: Actor, definitions: list[Definition], digests: list[str]) -> None:
    tools = _for_update(actor, [definition.name for definition in definitions])
    for definition, digest in zip(definitions, digests, strict=True):
        tool = tools[definition.name]
        was = (tool.definition or {}).get("own_name", "")
        own_name = definition.own_name or was
        same = (digest, own_name) == (tool.definition_digest, was)
        if same and definition.suggested_label == tool.suggested_label:
            continue
        # Two tools of a server may differ only in characters that a name here cannot hold.
        replaced = was not in ("", own_name)
        changed = replaced or (tool.definition is not None and digest != tool.definition_digest)
        listed = tool.label.definitions
        unseen = digest not in (tool.definition_digest, *listed) and (changed or listed)
        # Changing back does not clear the mark: another agent may still hold the altered tool.
        if (unseen or replaced) and tool.label_version and not tool.definition_changed:
            tool.previous_definition = tool.definition or UNKNOWN
        tool.definition = definition.as_stored() | ({"own_name": own_name} if own_name else {})
        tool.definition_digest = digest
        tool.suggested_label = definition.suggested_label
        tool.save()
        action = "tool.definition_changed" if changed else "tool.registered"
        audit.record(actor, action, tool.id, tool=tool.name, definition=digest)


@transaction.atomic
def set_label(
    *,
    actor: Actor,
    name: str,
    label: Label,
    version: int | None = None,
    seen_definition: str | None = None,
) -> Tool:
    """Give a tool a new label version, unless nothing would change.

    `version` is the one the admin started from. `seen_definition` is the digest of the definition
    they looked at: a changed definition counts as seen only when it is given.
    """
    actor.require(Role.ADMIN)
    tool = _for_update(actor, [name])[name]
    if version is not None and version != tool.label_version:
        raise Conflict(f"The label of {name} has changed since you opened it.", code="stale")
    if seen_definition is not None and seen_definition != tool.definition_digest:
        raise Conflict(f"The definition of {name} has changed since you opened it.", code="stale")
    _require_audiences(tool, label)
    with _providing_for(actor, [(tool, label)]):
        _relabel(actor, tool, label, accept_definition=seen_definition is not None)
    return tool


@transaction.atomic
def import_labels(*, actor: Actor, labels: Mapping[str, Label]) -> list[str]:
    """Apply all the labels or none, and return the names of the tools that changed."""
    actor.require(Role.ADMIN)
    tools = _for_update(actor, labels)
    with _providing_for(actor, [(tools[name], label) for name, label in labels.items()]):
        return [name for name, label in labels.items() if _relabel(actor, tools[name], label)]


def require_room(tenant_id: str, labels: Mapping[str, Label]) -> None:
    """Refuse labels that would give the tenant too many tools or groups. Nothing is saved."""
    _require_room_for_tools(tenant_id, look_up(tenant_id, labels).values())
    _require_room_for_groups(tenant_id, set().union(*map(groups_in, labels.values())))


def current_labels(actor: Actor) -> dict[str, Label]:
    return {tool.name: tool.label for tool in tools_of(actor.tenant_id).exclude(label_version=0)}


def groups_in(label: Label) -> set[str]:
    """Return the names of the groups that a label's argument rules and budgets name."""
    return ({each.group for each in label.rules} | {each.group for each in label.budgets}) - {""}


def empty_groups(tenant_id: str, labels: Iterable[Label]) -> list[str]:
    """Return the groups that these labels name and that have no reviewer, or do not exist yet."""
    if not (names := {name for label in labels for name in groups_in(label)}):
        return []
    staffed = _groups(tenant_id).exclude(seats=None).values_list("name", flat=True)
    return sorted(names - set(staffed))


@transaction.atomic
def groups_named(actor: Actor, names: Collection[str]) -> dict[str, ReviewGroup]:
    """Return groups by name. A missing one is created empty, so nobody can approve in its place."""
    found = {group.name: group for group in _groups(actor.tenant_id).filter(name__in=names)}
    for name in sorted(set(names) - found.keys()):
        found[name], created = _groups(actor.tenant_id).get_or_create(
            tenant_id=actor.tenant_id, name=name
        )
        if created:
            audit.record(actor, "group.created", found[name].id, name=name, members=[], tools=[])
    return found


def _groups(tenant_id: str) -> QuerySet[ReviewGroup]:
    return ReviewGroup.objects.filter(tenant_id=tenant_id, deleted_at=None)


@contextmanager
def _providing_for(actor: Actor, changes: Sequence[tuple[Tool, Label]]) -> Iterator[None]:
    """Set up what the labels that the block saves rely on: groups, and the index of successes."""
    if names := {name for _, label in changes for name in groups_in(label)}:
        locks.exclusive(f"groups:{actor.tenant_id}")  # so that none is renamed or deleted meanwhile
        _require_room_for_groups(actor.tenant_id, names)
        groups_named(actor, names)
    requires_changed = any(tool.label.requires != label.requires for tool, label in changes)
    yield
    if requires_changed:
        successes.require(actor.tenant_id, current_labels(actor).values())


def _require_audiences(tool: Tool, label: Label) -> None:
    if not (label.audience or label.publishes_to):
        return
    rows = NamedAudience.objects.filter(tenant_id=tool.tenant_id).exclude(name__startswith=UNNAMED)
    known = set(rows.values_list("name", flat=True))
    try:
        require_known("audience", label.audience, known)
        require_known("publishes_to", label.publishes_to, known)
    except FieldError as error:
        raise Invalid(f"Tool {tool.name}, field {error.detail}") from None


def _require_room_for_groups(tenant_id: str, names: set[str]) -> None:
    if bad := next((name for name in names if not name.isprintable()), None):
        raise Invalid(f"The name of the group {bad!a} has an invisible character.")
    if len(names.union(_groups(tenant_id).values_list("name", flat=True))) > limits.REVIEW_GROUPS:
        raise Invalid(f"A tenant has at most {limits.REVIEW_GROUPS} groups.")


def _require_room_for_tools(tenant_id: str, tools: Iterable[Tool]) -> None:
    added = sum(tool._state.adding for tool in tools)
    if added and tools_of(tenant_id).count() + added > limits.TOOLS_PER_TENANT:
        raise TooLarge(f"A tenant has at most {limits.TOOLS_PER_TENANT} tools.")


def _relabel(actor: Actor, tool: Tool, label: Label, *, accept_definition: bool = False) -> bool:
    awaits = not accept_definition and label.awaits_admin(
        tool.definition_digest, replacing=tool.label, awaited=tool.definition_changed
    )
    accepting = tool.definition_changed and not awaits
    if tool.label_version and _same(label, tool.label) and not accepting:
        return False
    tool.previous_definition = (tool.previous_definition or UNKNOWN) if awaits else None
    if set(label.secret_arguments) - set(tool.label.secret_arguments):
        tool.unmasked_after = "call_"  # sorts before every id, so a worker masks all past results
    decided_by = tool.label.decided_by
    tool.label_fields = label.as_fields()
    tool.label_version += 1
    tool.save()
    LabelVersion.objects.create(
        tenant_id=actor.tenant_id,
        tool=tool,
        version=tool.label_version,
        fields=tool.label_fields,
        definition=tool.previous_definition or tool.definition,
        author=actor.name,
    )
    action = "tool.definition_accepted" if accepting else "tool.labelled"
    audit.record(actor, action, tool.id, tool=tool.name, version=tool.label_version)
    if label.decided_by != decided_by:
        calls = Call.objects.filter(tenant_id=actor.tenant_id, tool=tool.name)
        states.reassign(actor, calls, label.decided_by)
    return True


def _same(one: Label, other: Label) -> bool:
    return exact(one.as_fields()) == exact(other.as_fields())


def _for_update(actor: Actor, names: Iterable[str]) -> dict[str, Tool]:
    for name in names:
        check_tool_name(name)
    locks.exclusive(f"tools:{actor.tenant_id}")
    tools = look_up(actor.tenant_id, names)
    _require_room_for_tools(actor.tenant_id, tools.values())
    return tools
