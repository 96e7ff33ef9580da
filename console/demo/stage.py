"""What every scene is given."""

from collections.abc import Callable
from dataclasses import dataclass

from agents.actors import Actor
from console.demo.web import Site
from pratique_client import Pratique

USER = "ada@example.com"


@dataclass(frozen=True)
class Stage:
    pratique: Pratique  # the agent's client, with its tools
    operator: Actor
    site: Site
    console_url: str  # of the demo tenant's pages, ending in a slash
    inbox_url: str
    say: Callable[[str], None]


Scene = Callable[[Stage], list[str]]  # returns things for the person to try
