"""What is probably wrong with a label. It is advice for an admin: the gate never reads it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from django.db.models import Count

from agents import access, audiences
from agents.actors import Actor
from agents.gate.arguments import recipient_arguments
from agents.gate.audience import is_name
from agents.gate.blanks import arguments_in
from agents.gate.conditions import Conditions, uses
from agents.gate.fields import Part, Rows, parts_of
from agents.gate.label import FIELDS, Label
from agents.models import Agent, Connector, ReviewGroup, Tool
from agents.spelling import hint
from agents.tools import registry

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+s?(?![a-z])")
_URL_WORDS = {"url", "urls", "uri", "uris", "href", "link", "links", "endpoint"}
_FETCH_WORDS = {"fetch", "browse", "navigate", "crawl", "scrape", "download", "http", "curl"}
_MAIL_WORDS = {"mail", "email", "send", "reply", "forward", "message", "invite", "share", "notify"}
_RECIPIENT_WORDS = {"to", "cc", "bcc", "recipient", "recipients", "attendees", "participants"}


class Concern(NamedTuple):
    title: str
    detail: str


class Argument(NamedTuple):
    name: str
    type: str
    description: str
    required: bool
    like_url: bool


class Adviser:
    """Reads a tenant's settings once, then advises on any number of labels."""

    def __init__(self, actor: Actor) -> None:
        self.tools = {tool.name: tool for tool in registry.tools_of(actor.tenant_id)}
        self.connectors = dict(access.in_tenant(Connector, actor).values_list("name", "kind"))
        self.audiences = audiences.named_in(actor.tenant_id)
        self._agents = (
            access.in_tenant(Agent, actor).order_by("name").values_list("name", flat=True)
        )
        self.groups = dict(
            access.in_tenant(ReviewGroup, actor).values_list("name").annotate(Count("seats"))
        )

    def known(self, tool: Tool) -> dict[str, Iterable[str]]:
        """Return the names that the label's text boxes offer, by kind."""
        return {
            "arguments": [argument.name for argument in arguments(tool)],
            "tools": sorted(self.tools),
            "audiences": [*self.audiences, "public", "user"],
            "groups": sorted(self.groups),
            "agents": self._agents,
        }

    def concerns(self, tool: Tool) -> list[Concern]:
        if not tool.label_version:
            return []
        label = tool.label
        return [
            *self._sibling(label),
            *self._preview(label),
            *_url_rule(tool, label),
            *_misspelt(tool, label),
            *self._connector(label),
            *_recipients(tool, label),
            *self._prerequisites(label),
            *self._audiences(label),
            *self._groups(label),
            *self.within_audience(label, label.low_risk_when, *(each.when for each in label.rules)),
        ]

    def within_audience(self, label: Label, *tables: Conditions) -> Iterator[Concern]:
        """Warn if the label rules out every recipient, whatever else a run has read."""
        if not any(uses(conditions, "within_audience") for conditions in tables):
            return
        title = "Nobody is within the audience"
        if label.audience is not None and not self._anyone_in(label.audience):
            yield Concern(title, "The tool's own audience is empty, so that condition never holds.")
        for name in sorted(self.tools.keys() & {each.tool for each in label.requires}):
            if (first := self.tools[name].effective_label).private and first.audience is None:
                yield Concern(
                    title,
                    f"{name} must come first, and its output is private with no audience. So that "
                    f"condition holds only if the results of {name} state an audience.",
                )

    def _anyone_in(self, entries: Iterable[str]) -> bool:
        return any(
            self._anyone_in(self.audiences[each].members)
            if each in self.audiences
            else not is_name(each)
            for each in entries
        )

    def _prerequisites(self, label: Label) -> Iterator[Concern]:
        for needed in label.requires:
            if (earlier := self.tools.get(needed.tool)) is None:
                detail = f"No tool is named {needed.tool}.{hint(needed.tool, self.tools)}"
                yield Concern("Prerequisite not found", detail)
            elif absent := not_in_schema(earlier, needed.same):
                detail = (
                    f"{needed.tool} has no argument {' or '.join(absent)}, so no call meets it."
                )
                yield Concern("Prerequisite cannot be met", detail)

    def _audiences(self, label: Label) -> Iterator[Concern]:
        for name in dict.fromkeys((*(label.audience or ()), *(label.publishes_to or ()))):
            if is_name(name) and name not in self.audiences:
                detail = f"No audience is named {name}.{hint(name, self.audiences)}"
                yield Concern("Audience not found", detail)

    def _groups(self, label: Label) -> Iterator[Concern]:
        named = {*(each.group for each in label.rules), *(each.group for each in label.budgets)}
        staffed = [name for name, size in self.groups.items() if size]
        for name in sorted(named - {"", *staffed}):
            detail = f"Nobody is in the group {name}, so its calls cannot be approved."
            yield Concern("Group has no reviewers", detail + hint(name, staffed))

    def _sibling(self, label: Label) -> Iterator[Concern]:
        if label.sink_risk == "low":
            return
        sibling = self.tools.get(label.sibling)
        if not label.sibling:
            yield Concern(
                "No sibling",
                "A tainted run has no low-risk way to finish. Name one, such as draft for send.",
            )
        elif sibling is None:
            yield Concern(
                "Sibling not found",
                f"No tool is named {label.sibling}.{hint(label.sibling, self.tools)}",
            )
        elif sibling.effective_label.sink_risk == "high":
            yield Concern("Sibling is high-risk", f"{label.sibling} needs review too.")

    def _preview(self, label: Label) -> Iterator[Concern]:
        if not label.preview:
            return
        effect = "Every call that would wait is denied."
        if (preview := self.tools.get(label.preview)) is None:
            absent = f"No tool is named {label.preview}.{hint(label.preview, self.tools)}"
            yield Concern("Preview not found", f"{absent} {effect}")
        elif not preview.effective_label.may_preview:
            unfit = f"{label.preview} is not a low-risk read that the harness runs."
            yield Concern("Preview cannot run", f"{unfit} {effect}")

    def _connector(self, label: Label) -> Iterator[Concern]:
        if label.connector and self.connectors.get(label.connector) != label.executor:
            yield Concern(
                "Connector missing",
                f"There is no {label.executor} connector named {label.connector}, so calls fail.",
            )


def _url_rule(tool: Tool, label: Label) -> Iterator[Concern]:
    if label.sink_risk == "high" and not label.low_risk_when:
        return
    known = arguments(tool)
    covered = {name.partition(".")[0] for name in (*label.url_arguments, *label.low_risk_when)}
    loose = any(argument.like_url and argument.name not in covered for argument in known)
    if loose or (not covered and _words(tool.name) & _FETCH_WORDS):
        yield Concern(
            "No URL rule",
            "It seems to fetch a URL, in which a tainted run could send private data anywhere. "
            "List that argument under URL arguments.",
        )


def _recipients(tool: Tool, label: Label) -> Iterator[Concern]:
    """Warn of a recipient that the gate would overlook. With none declared, it assumes everyone."""
    declared = label.recipient_arguments or label.publishes_to is not None
    sends = label.recipient_arguments or label.executor == "smtp" or _words(tool.name) & _MAIL_WORDS
    if not (declared and sends):
        return
    listed = {name.partition(".")[0] for name in recipient_arguments(label)}
    alike = [each.name for each in arguments(tool) if _words(each.name) & _RECIPIENT_WORDS]
    if unlisted := [name for name in alike if name not in listed]:
        yield Concern(
            "Recipient not listed",
            f"Nobody checks who is in {' or '.join(unlisted)}. "
            "List it under the arguments that name recipients.",
        )


def _misspelt(tool: Tool, label: Label) -> Iterator[Concern]:
    """Warn of argument names that the schema lacks: a misspelt secret is shown to reviewers."""
    known = [argument.name for argument in arguments(tool)]
    for called, names in _named_arguments(FIELDS, label):
        if absent := not_in_schema(tool, names):
            detail = f"The tool's schema has no argument {' or '.join(absent)}."
            title = f"{called[0].upper()}{called[1:]} not found"
            yield Concern(title, detail + hint(absent[0], known))


def _named_arguments(table: Mapping[str, Part], of: object) -> Iterator[tuple[str, Iterable[str]]]:
    """Yield the arguments that each field of a label or a row names, after what to call one."""
    for field, part in table.items():
        value = getattr(of, field)
        if isinstance(part.reader, Rows):
            for row in value:
                yield from _named_arguments(parts_of(part.reader.kind), row)
        if part.argument and value:
            yield part.argument, [value] if isinstance(value, str) else value
        if isinstance(value, Mapping):  # conditions, whose blanks can name arguments
            yield (
                "argument",
                sorted({name for each in value.values() for name in arguments_in(each)}),
            )


def not_in_schema(tool: Tool, names: Iterable[str]) -> list[str]:
    """Return the names that the tool's schema lacks, or none if it lists no arguments at all."""
    known = {argument.name for argument in arguments(tool)}
    return [name for name in names if known and not known & {name, name.partition(".")[0]}]


def arguments(tool: Tool) -> list[Argument]:
    """List the schema's top-level arguments. The text is a harness's or MCP server's: untrusted."""
    schema = tool.parameters
    required = schema["required"] if isinstance(schema.get("required"), list) else []
    return [
        _argument(name, part if isinstance(part, dict) else {}, name in required)
        for name, part in (schema.get("properties") or {}).items()
    ]


def _argument(name: str, schema: Mapping[str, Any], required: bool) -> Argument:
    kind = schema.get("type", "")
    return Argument(
        name,
        " or ".join(map(str, kind)) if isinstance(kind, list) else kind,
        str(schema.get("description", "")),
        required,
        like_url=schema.get("format") in ("uri", "iri", "url") or bool(_words(name) & _URL_WORDS),
    )


def _words(name: str) -> set[str]:
    return {word.lower() for word in _WORD.findall(name)}
