"""The feed of changes in calls' states."""

from rest_framework import serializers

from agents import access, events, limits
from agents.api.base import Body, Endpoint, PageQuery, operation
from agents.api.parsing import Object, Shape, Text
from agents.models import Role


class EventQuery(PageQuery):
    cursor = Text(  # type: ignore[assignment]  # it may be blank, unlike an id
        limits.NAME_CHARS,
        default="",
        allow_blank=True,
        help_text="The last answer's `cursor`, an event's `id`, or `now`. By default, the start.",
    )


class Event(Shape):
    id = serializers.CharField()
    type = serializers.CharField(help_text="`call.` and the state that the call entered.")
    at = serializers.DateTimeField()
    call = serializers.CharField()
    run = serializers.CharField()
    user = serializers.CharField()
    metadata = Object(help_text="The run's.")


class EventPage(Shape):
    events = Event(many=True)
    cursor = serializers.CharField()
    more = serializers.BooleanField(help_text="Ask again at once, even if `events` is empty.")


class Events(Endpoint):
    @operation("list_events", roles=(Role.AGENT, Role.APP), takes=EventQuery, answer=EventPage)
    def get(self, query: Body) -> Body:
        """Each change in a call's state, in order: an agent's, a bound user's or the tenant's.

        A cursor from a time that a restore has undone gets a 409, with a `cursor` to go on from.
        """
        calls = access.calls(self.actor)
        return events.read(self.actor.tenant_id, calls, query["cursor"], query["limit"])._asdict()
