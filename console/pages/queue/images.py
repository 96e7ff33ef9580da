"""Loading one image that a call refers to, because a person asked."""

import base64
from collections.abc import Iterable

from django.http import HttpResponse, HttpResponseRedirect

from agents import access, limits
from agents.errors import NotFound, Problem
from agents.gate.label import Label
from agents.models import Call
from agents.rendering.images import grant_image, load_image
from agents.rendering.markdown import render
from agents.text import digest
from agents.tools import registry
from console.pages.common.base import POST, PageRequest, page, show, url_for
from memory.evidence.values import values_of


def images_of(call: Call, label: Label) -> dict[str, str]:
    """Return the image URLs in the call's arguments and content, each under its digest."""
    texts = [each.text for each in values_of(call.arguments, label)][: limits.CARD_VALUES]
    urls = (url for text in (*texts, *call.content.values()) for url in _images_in(text))
    return {digest(url): url for url in urls if url.lower().startswith(("http://", "https://"))}


def _images_in(text: str) -> Iterable[str]:
    possible = len(text) <= limits.RENDER_CHARS and any(sign in text for sign in "<(![")
    return render(text).images if possible else ()


@page(methods=POST)
def grant(request: PageRequest, id: str) -> HttpResponse:
    call = access.one(access.calls(request.actor), id)
    label = registry.tool_named(call.tenant_id, call.tool).label
    try:
        if not (url := images_of(call, label).get(request.POST.get("image", ""))):
            raise NotFound("The call has no such image. Reload the page.")
        token = grant_image(actor=request.actor, url=url, subject=call.id)
    except Problem as problem:
        return _refusal(request, problem)
    return HttpResponseRedirect(url_for(request, "image", token), status=303)


@page(methods=["GET"])
def image(request: PageRequest, token: str) -> HttpResponse:
    """Return the image inside HTML, so that a refusal can be shown in the same place."""
    try:
        loaded = load_image(actor=request.actor, token=token)
    except Problem as problem:
        return _refusal(request, problem)
    source = f"data:{loaded.content_type};base64,{base64.b64encode(loaded.content).decode()}"
    return show(request, "queue/image.html", {"source": source})


def _refusal(request: PageRequest, problem: Problem) -> HttpResponse:
    if not request.htmx:
        raise problem
    return show(request, "queue/image.html", {"refusal": problem.detail})
