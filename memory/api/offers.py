"""The grant that is proposed with a waiting call, as the API gives it."""

from dataclasses import asdict

from rest_framework import serializers

from agents import access
from agents.api.base import Body, Endpoint, operation
from agents.api.grants import NewGrant, ShownCall
from agents.api.parsing import List, Object, Shape
from agents.gate.label import Label
from agents.masking.arguments import masked
from agents.models import Role
from agents.rendering.visible import text_plain
from agents.tools import registry
from memory.evidence.offers import Offer, offer


class SettledCall(ShownCall):
    arguments = Object()


class GrantOffer(NewGrant):
    """To accept it, send it back as the review's `grant`."""

    settles = List(
        child=SettledCall(), help_text="The waiting calls that it also approves. Show them first."
    )
    sentence = serializers.CharField(help_text="For a box that is not ticked. Plain text.")
    warning = serializers.CharField(help_text="Unless empty, show it beside the sentence.")


class OfferAnswer(Shape):
    grant = GrantOffer(allow_null=True)


def offer_answer(found: Offer | None, label: Label) -> Body | None:
    if not found:
        return None
    settles = [
        {**shown, "arguments": masked(call.arguments, label.secret_arguments)}
        for shown, call in zip(found.terms.settles, found.settles, strict=True)
    ]
    words = {"sentence": text_plain(found.sentence), "warning": text_plain(found.warning)}
    return {**asdict(found.terms), "settles": settles, **words}


class CallOffer(Endpoint):
    @operation("get_grant_offer", roles=(Role.REVIEWER,), answer=OfferAnswer)
    def get(self, data: Body, id: str) -> Body:
        """The grant that the call's card proposes, if any. An app finds it in `GET /approvals`."""
        call = access.call(self.actor, id)
        tool = registry.tool_named(call.tenant_id, call.tool)
        return {"grant": offer_answer(offer(self.actor, call, tool), tool.label)}
