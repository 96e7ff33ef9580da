"""A policy: audiences, labels, standing plans and agents' settings.

A file and the database both give this value, and replay and label tests take it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from django.utils import timezone

from agents.gate.audience import Named
from agents.gate.label import UNLABELLED, Label
from agents.gate.plan import Rules


@dataclass(frozen=True)
class StandingTerms:
    """What a standing plan allows."""

    tool: str
    arguments: Rules
    uses: int = 1  # in each conversation
    agent: str = ""  # the name of the only agent that may use it. Empty: any
    expires_at: datetime | None = None
    # A file's word that the tool's label rules the plan out, which is otherwise a mistake.
    dormant: bool = field(default=False, compare=False)

    @property
    def live(self) -> bool:
        return not self.expires_at or self.expires_at > timezone.now()


@dataclass(frozen=True)
class AgentSettings:
    observe_mode: bool = False
    writers: str = "user"
    unattended: bool = False


@dataclass(frozen=True)
class Policy:
    audiences: Mapping[str, Named] = field(default_factory=dict)
    tools: Mapping[str, Label] = field(default_factory=dict)  # as an admin wrote them
    plans: Mapping[str, StandingTerms] | None = None  # None: a file with no [plans]
    agents: Mapping[str, AgentSettings] = field(default_factory=dict)
    distrusted: frozenset[str] = frozenset()  # tools whose changed definition awaits an admin
    digests: Mapping[str, str] = field(default_factory=dict)  # of the registered definitions

    def label(self, tool: str) -> Label:
        """Return the label that the gate uses for a tool."""
        label = self.tools.get(tool, UNLABELLED)
        return label.distrusted() if tool in self.distrusted else label

    def updated_by(self, file: "Policy") -> "Policy":
        """Return the policy after an import of `file`.

        Audiences, tools and agents are added and replaced. Plans are replaced as a whole, since a
        plan loosens just by existing. An agent that only a plan names gets the default settings.
        """
        plans = self.plans if file.plans is None else file.plans
        live = {name: plan for name, plan in (plans or {}).items() if plan.live}
        planned = {plan.agent: AgentSettings() for plan in live.values() if plan.agent}
        awaiting = {
            name
            for name, label in file.tools.items()
            if label.awaits_admin(
                self.digests.get(name, ""),
                replacing=self.tools.get(name, UNLABELLED),
                awaited=name in self.distrusted,
            )
        }
        return Policy(
            {**self.audiences, **file.audiences},
            {**self.tools, **file.tools},
            live,
            {**planned, **self.agents, **file.agents},
            self.distrusted.difference(file.tools) | awaiting,
            self.digests,
        )
