from rest_framework import serializers

from agents.api.base import AGENTS_AND_STAFF, Body, Endpoint, operation
from agents.api.parsing import Content, Shape
from agents.rendering.markdown import render
from agents.text import storable


class Markdown(Shape):
    markdown = Content()


class RenderAnswer(Shape):
    html = serializers.CharField()
    markdown = serializers.CharField(help_text="Safe to hand to another markdown renderer.")


class Render(Endpoint):
    @operation("render", roles=AGENTS_AND_STAFF, takes=Markdown, answer=RenderAnswer)
    def post(self, data: Body) -> Body:
        """Make untrusted markdown safe to display: showing the result fetches nothing."""
        rendered = render(storable(data["markdown"]))
        return {"html": rendered.html, "markdown": rendered.markdown}
