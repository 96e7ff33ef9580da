"""What every scene is given."""

from collections.abc import Callable
from dataclasses import dataclass

from agents.actors import Actor
from console.demo.web import Site
from pratique_client import App, Pratique

USER = "ada@example.com"


@dataclass(frozen=True)
class Stage:
    pratique: Pratique  # the agent's client, with its tools
    app: App  # the application's client, which speaks for the user
    operator: Actor
    site: Site
    say: Callable[[str], None]
