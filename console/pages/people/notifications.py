"""Notification channels, which tell reviewers by mail or webhook that something is waiting."""

from django import forms
from django.http import HttpResponse
from django.urls import path

from agents import access
from agents.calls.groups import groups
from agents.models import Channel, Connector, Role
from agents.notifications import channels
from agents.notifications.topics import EVENTS, TOPICS
from console.pages.common.base import FORM, POST, PageRequest, ProblemShown, done, page, show
from console.pages.common.fields import set_choices
from console.pages.common.stale import EditForm, Items
from console.pages.people.groups import ALL_REVIEWERS, chosen_group


class ChannelForm(EditForm):
    connector = forms.ChoiceField(label="Send through")
    recipients = Items(
        widget=forms.Textarea({"rows": 2}),
        required=False,
        help_text="For a mail server: addresses, separated by commas or lines.",
    )
    group = forms.ChoiceField(label="Calls of")
    topics = forms.MultipleChoiceField(
        label="Tell of",
        widget=forms.CheckboxSelectMultiple,
        help_text="Events are each change in a call's state, from now on. Tick them alone.",
    )


@page(Role.ADMIN)
def listing(request: PageRequest) -> HttpResponse:
    rows = [
        (channel, [_titles()[name] for name in channel.topics])
        for channel in channels.channels(request.actor)
    ]
    told = {each.group_id for each, _ in rows if "calls" in each.topics}
    untold = [group for group in groups(request.actor) if group.id not in told]
    context = {
        "rows": rows,
        "untold": untold,
        "has_connector": access.in_tenant(Connector, request.actor).exists(),
    }
    return show(request, "people/channels.html", context)


@page(Role.ADMIN, methods=FORM)
def edit(request: PageRequest, id: str = "") -> HttpResponse:
    channel = access.one(channels.channels(request.actor), id) if id else None
    form = _form(request, channel)
    if form.is_valid():
        with ProblemShown(request), form.saving("groups"):
            group = chosen_group(request.actor, form.cleaned_data.pop("group"))
            channels.save_channel(
                actor=request.actor, channel=channel, group=group, **form.cleaned_data
            )
            return done(request, "Saved the channel.", "channels")
    return show(request, "people/channel.html", {"form": form, "channel": channel})


@page(Role.ADMIN, methods=POST)
def send_test(request: PageRequest, id: str) -> HttpResponse:
    channel = access.one(channels.channels(request.actor), id)
    outcome = channels.send_test(actor=request.actor, channel=channel)
    return done(request, outcome.summary, "channels", warning=not outcome.succeeded)


@page(Role.ADMIN, methods=POST)
def delete(request: PageRequest, id: str) -> HttpResponse:
    channel = access.one(channels.channels(request.actor), id)
    with _form(request, channel).saving("groups"):
        channels.delete_channel(actor=request.actor, channel=channel)
    return done(request, "Deleted the channel.", "channels")


def _titles() -> dict[str, str]:
    titles = {name: topic.title for name, topic in TOPICS.items()}
    return titles | {EVENTS: "Events, for an application"}


def _form(request: PageRequest, channel: Channel | None) -> ChannelForm:
    def stored() -> dict[str, object]:
        if channel is None:
            return {"topics": list(TOPICS)}
        now = access.one(channels.channels(request.actor), channel.id)
        return {
            "connector": now.connector,
            "recipients": now.recipients,
            "group": now.group_id or ALL_REVIEWERS,
            "topics": now.topics,
        }

    form = ChannelForm(request, stored)
    connectors = access.in_tenant(Connector, request.actor).order_by("name")
    set_choices(
        form,
        connector=[(c.name, f"{c.name} ({c.get_kind_display()})") for c in connectors],
        group=[(ALL_REVIEWERS, "No group"), *groups(request.actor).values_list("id", "name")],
        topics=list(_titles().items()),
    )
    return form


urlpatterns = [
    path("", listing, name="channels"),
    path("new/", edit, name="channel-new"),
    path("<id>/", edit, name="channel"),
    path("<id>/test", send_test, name="channel-test"),
    path("<id>/delete", delete, name="channel-delete"),
]
