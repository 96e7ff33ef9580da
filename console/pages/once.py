"""A secret is shown in the answer to a POST, so a reload sends that POST again."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from agents import audit
from agents.errors import Conflict
from agents.models import StoredRequest
from console.pages.base import PageRequest


@contextmanager
def only_once(request: PageRequest) -> Iterator[None]:
    """Refuse a form that was acted on before. Its CSRF token is masked anew on each page."""
    with transaction.atomic():
        if "csrfmiddlewaretoken" in request.POST:
            sent = audit.keyed(json.dumps([request.path, *request.POST.lists()]))
            _, is_new = StoredRequest.objects.get_or_create(
                actor_id=request.actor.id,
                key_digest=sent,
                defaults={"tenant": request.tenant, "request_digest": sent},
            )
            if not is_new:
                raise Conflict(
                    "This form was already sent, and its secret is shown only once. "
                    "Nothing new was made."
                )
        yield
