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
    say: Callable[[str], None]
