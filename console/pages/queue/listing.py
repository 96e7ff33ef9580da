"""The list of calls."""

from django.http import HttpResponse

from agents.calls import review
from console.pages.base import PageRequest, page, paginate, show


@page()
def calls(request: PageRequest) -> HttpResponse:
    paged = paginate(request, review.queue(request.actor), "-risk", "due_at", "id")
    return show(request, "queue/list.html", {"paged": paged})
