"""A call's evidence, as the API gives it to an application."""

from rest_framework import serializers

from agents.api.parsing import Shape
from agents.rendering.visible import text_plain
from memory.evidence.for_users import ORIGINS


class Visible(serializers.CharField):
    """Untrusted text, with invisible characters and look-alike hosts spelled out."""

    def to_representation(self, value: str) -> str:
        return text_plain(value)


class Passage(Shape):
    uri = Visible(help_text="Where the assistant read it. Show it as text, never as a link.")
    before = Visible()
    match = Visible()
    after = Visible()


class OriginNote(Shape):
    mention = Visible(help_text="An address within the value, or empty for the value as a whole.")
    origin = serializers.ChoiceField(ORIGINS)
    sentence = serializers.CharField(help_text="Where it came from, in words fit to show the user.")
    warning = serializers.BooleanField(help_text="The user should look twice. False is no promise.")
    passage = Passage(allow_null=True)


class TracedValue(Shape):
    name = Visible(source="value.name", help_text="Such as `to` or `attendees[0].email`.")
    text = Visible(source="value.text", help_text="Plain text: escape it. A secret is masked.")
    destination = serializers.BooleanField(help_text="It seems to say where the call goes.")
    default = serializers.BooleanField(
        source="value.default", help_text="The call leaves it out, and this is the tool's default."
    )
    notes = OriginNote(many=True)


class CallEvidence(Shape):
    """Serializes what `for_users.evidence_of` returns."""

    action = serializers.CharField(help_text='What will happen, such as "Send a mail".')
    values = TracedValue(many=True, help_text="Every value of the call, destinations first.")
