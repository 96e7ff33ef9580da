"""What is probably wrong with a label. It is advice for an admin: the gate never reads it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from agents import access
from agents.actors import Actor
from agents.gate.label import FIELDS, Label
from agents.models import Connector, Tool
from agents.tools import registry

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+s?(?![a-z])")
_URL_WORDS = {"url", "urls", "uri", "uris", "href", "link", "links", "endpoint"}
_FETCH_WORDS = {"fetch", "browse", "navigate", "crawl", "scrape", "download", "http", "curl"}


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
    """Reads a tenant's tools and connectors once, then advises on any number of labels."""

    def __init__(self, actor: Actor) -> None:
        self.tools = {tool.name: tool for tool in registry.tools_of(actor.tenant_id)}
        self.connectors = dict(access.in_tenant(Connector, actor).values_list("name", "kind"))

    def concerns(self, tool: Tool) -> list[Concern]:
        if not tool.label_version:
            return []
        label = tool.label
        return [
            *self._sibling(label),
            *_url_rule(tool, label),
            *_misspelt(tool, label),
            *self._connector(label),
        ]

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
            yield Concern("Sibling not found", f"No tool is named {label.sibling}.")
        elif sibling.effective_label.sink_risk == "high":
            yield Concern("Sibling is high-risk", f"{label.sibling} needs review too.")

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


def _misspelt(tool: Tool, label: Label) -> Iterator[Concern]:
    """Warn of argument names that the schema lacks: a misspelt secret is shown to reviewers."""
    for field, entry in FIELDS.items():
        if not (entry.argument and (value := getattr(label, field))):
            continue
        if absent := not_in_schema(tool, [value] if isinstance(value, str) else value):
            detail = f"The tool's schema has no argument {' or '.join(absent)}."
            yield Concern(f"{entry.argument} not found", detail)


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
        for name, part in schema.get("properties", {}).items()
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
