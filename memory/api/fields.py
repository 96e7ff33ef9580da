"""Fields that memory's requests and answers share."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from agents import limits
from agents.api.parsing import AnyJson, Id
from agents.errors import Invalid
from memory import attributes
from memory.rules.terms import Fact, parse_facts, parse_scope

OPTIONAL: dict[str, Any] = {"required": False, "allow_null": True}
_PARTS = f"up to {limits.SCOPE_PARTS} parts, each of up to {limits.NAME_CHARS} printable characters"


def strings(help_text: str | None = None) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(), help_text=help_text)


class AttributeName(Id):
    def to_internal_value(self, data: Any) -> str:
        try:
            return attributes.checked_name(super().to_internal_value(data))
        except Invalid as error:
            raise serializers.ValidationError(error.detail) from None


@extend_schema_field(
    {"oneOf": [{"type": "string"}, {"type": "object", "additionalProperties": {"type": "string"}}]}
)
class ScopeField(AnyJson):
    def to_internal_value(self, data: Any) -> Any:
        texts = data.values() if isinstance(data, dict) else [data]
        if not all(isinstance(text, str) for text in texts):
            raise serializers.ValidationError('Must be like "project:cedar/team:ops".')
        _check_parts(scope := parse_scope(data))
        return scope


@extend_schema_field(
    {
        "oneOf": [
            {"type": "object", "additionalProperties": {}},
            {"type": "array", "items": {"type": "string"}},
        ]
    }
)
class FactsField(AnyJson):
    """Names with a value each. A list of phrases stands for each phrase being true."""

    def to_internal_value(self, data: Any) -> dict[str, Fact]:
        if isinstance(data, list) and all(isinstance(phrase, str) for phrase in data):
            data = dict.fromkeys(data, True)
        if not isinstance(data, dict) or not all(isinstance(v, str | int) for v in data.values()):
            raise serializers.ValidationError(
                'Must be like {"audience": "board"} or ["the project is late"].'
            )
        facts = parse_facts(data)
        _check_parts(facts)
        _check_parts([str(value) for value in facts.values()])
        return facts


def _check_parts(parts: Any) -> None:
    if len(parts) > limits.SCOPE_PARTS or not all(
        0 < len(part) <= limits.NAME_CHARS and part.isprintable() for part in parts
    ):
        raise serializers.ValidationError(f"Must have {_PARTS}.")
