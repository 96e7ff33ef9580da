"""A tool's definition, and the digest by which a change to it is noticed."""

from dataclasses import dataclass, field
from typing import Any

from jsonschema import SchemaError

from agents import limits
from agents.errors import Invalid, TooLarge
from agents.gate.fields import NAME, NAME_RULE
from agents.gate.label import Label, LabelError
from agents.text import canonical, digest
from agents.tools import schemas


@dataclass(frozen=True)
class Definition:
    name: str
    description: str = ""
    parameters: dict[str, Any] = field(default_factory=dict)
    suggested_label: dict[str, Any] | None = None
    own_name: str = ""  # what the tool's server calls it

    def as_stored(self) -> dict[str, Any]:
        return {"description": self.description, "parameters": self.parameters}

    def checked_digest(self) -> str:
        """Validate the definition, and return the digest by which a change is noticed."""
        check_tool_name(self.name)
        text = canonical(schemas.with_exact_numbers(self.as_stored()), what=self.name)
        if len(text.encode()) > limits.DEFINITION_BYTES:
            raise TooLarge(f"{self.name}: a definition is at most {limits.DEFINITION_BYTES} bytes.")
        try:
            schemas.readable(self.parameters)
            Label.parse(self.suggested_label or {})
        except SchemaError as error:
            raise Invalid(f"{self.name}: parameters is no JSON Schema: {error.message}") from None
        except LabelError as error:
            raise Invalid(f"{self.name}: suggested_label: {error}") from None
        return digest(text)


# What a definition is compared with, when the label was written for one known only by its digest.
UNKNOWN = Definition("").as_stored()


def check_tool_name(name: str) -> None:
    if not NAME.fullmatch(name):
        raise Invalid(f"A tool's name is {NAME_RULE}, not {name!r:.80}.")
