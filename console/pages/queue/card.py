"""One call."""

from django.http import HttpResponse

from agents import access
from console.pages.base import PageRequest, page, show


@page()
def card(request: PageRequest, id: str) -> HttpResponse:
    return show(request, "queue/card.html", {"call": access.one(access.calls(request.actor), id)})
