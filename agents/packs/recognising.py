"""Recognising a pack's tools among a tenant's, under any prefix."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from agents import packs
from agents.models import Tool


class Match(NamedTuple):
    pack: packs.Pack
    prefix: str
    tools: list[Tool]  # the tenant's tools that the pack names

    @property
    def unlabelled(self) -> int:
        return sum(not tool.label_version for tool in self.tools)

    @property
    def certain(self) -> bool:
        """Whether more than the tools' own names speaks for it: the prefix, or a digest."""
        digests = {tool.definition_digest for tool in self.tools}
        usual = self.prefix == f"{self.pack.name}__"
        return usual or not digests.isdisjoint(self.pack.digests.values())


def offers(tools: Sequence[Tool]) -> list[Match]:
    """Return the likeliest pack for each prefix, where it would label a tool that has no label."""
    if all(tool.label_version for tool in tools):
        return []
    matches = (match for pack in packs.every() for match in _matches(pack, tools))
    ranked = sorted(matches, key=lambda match: (match.certain, len(match.tools)))
    best = {match.prefix: match for match in ranked}
    return [match for _, match in sorted(best.items()) if match.unlabelled]


def _matches(pack: packs.Pack, tools: Iterable[Tool]) -> Iterator[Match]:
    names, by_prefix = pack.tools, defaultdict(list)
    for tool in tools:
        for name in filter(tool.name.endswith, names):
            by_prefix[tool.name.removesuffix(name)].append(tool)
    for prefix, found in by_prefix.items():
        match = Match(pack, prefix, found)
        # Many programs have a `fetch` or a `read_file`, so a few names alone say nothing.
        if match.certain or len(found) >= max(2, len(names) / 3):
            yield match
