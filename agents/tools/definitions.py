"""A tool's definition, and checking arguments against its schema."""

import re
from dataclasses import dataclass, field
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from agents import limits
from agents.errors import Invalid, TooLarge
from agents.gate.fields import NAME, NAME_RULE
from agents.gate.label import Label, LabelError
from agents.text import canonical, digest


@dataclass(frozen=True)
class Definition:
    name: str
    description: str = ""
    parameters: dict[str, Any] = field(default_factory=dict)
    suggested_label: dict[str, Any] | None = None

    def as_stored(self) -> dict[str, Any]:
        return {"description": self.description, "parameters": self.parameters}

    def checked_digest(self) -> str:
        """Validate the definition, and return the digest by which a change is noticed."""
        check_tool_name(self.name)
        text = canonical(self.as_stored(), what=self.name)
        if len(text.encode()) > limits.DEFINITION_BYTES:
            raise TooLarge(f"{self.name}: a definition is at most {limits.DEFINITION_BYTES} bytes.")
        try:
            # Formats go unchecked, or a pattern in JavaScript's dialect would be refused.
            _validator_class(self.parameters).check_schema(self.parameters, format_checker=None)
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


def check_arguments(
    schema: dict[str, Any], arguments: dict[str, Any], *, quote: bool = True
) -> None:
    """Refuse arguments that break the schema. `quote=False` keeps secrets out of the error."""
    # The empty registry keeps a "$ref" from making the server fetch a URL.
    validator = _validator_class(schema)(schema, registry=Registry())
    try:
        error = best_match(validator.iter_errors(arguments))
    except (Unresolvable, RecursionError):
        raise Invalid("The tool's schema has a $ref that cannot be resolved here.") from None
    except re.error:
        raise Invalid("The tool's schema has a pattern that cannot be checked here.") from None
    if error:
        quotable = quote or error.validator == "required"
        message = error.message if quotable else f"breaks the schema's rule {error.validator!r}"
        path = ".".join(map(str, error.absolute_path))
        raise Invalid(
            f"{path or 'arguments'}: {message:.300}", code="schema_mismatch", argument=path
        )


def _validator_class(schema: dict[str, Any]) -> Any:
    named = isinstance(schema.get("$schema"), str)
    try:
        return validator_for(schema if named else {}, default=Draft202012Validator)
    except ValueError:
        raise SchemaError("$schema is not a URI") from None
