"""The audit log, newest first."""

import json
from typing import Any, cast

from django import forms
from django.db.models import Q, QuerySet
from django.http import HttpResponse, StreamingHttpResponse
from django.urls import path

from agents import access
from agents.actors import Actor
from agents.audit import export, naming
from agents.models import AuditEvent, Role
from console.pages.common import fields
from console.pages.common.base import PageRequest, page, show
from console.pages.common.instants import Instant, Until
from console.pages.common.paging import paginate


class Filters(forms.Form):
    action = fields.text("Starts with", most=None)
    actor = fields.text("A name", most=None)
    subject = fields.text("A name or an id", most=None)
    since = Instant(required=False)
    until = Until(required=False)

    def events(self, reader: Actor) -> QuerySet[AuditEvent]:
        rows = access.in_tenant(AuditEvent, reader)
        if not self.is_valid():
            return rows.none()
        wanted = self.cleaned_data
        if name := wanted["actor"]:  # the server and the command line have a name but no id
            ids = naming.ids_named(reader, name)
            rows = rows.filter(Q(actor_id__in=ids) | Q(actor_name__iexact=name))
        if subject := wanted["subject"]:
            rows = rows.filter(subject__in=[subject, *naming.ids_named(reader, subject)])
        conditions: dict[str, Any] = {
            "action__startswith": wanted["action"].lower(),
            "created_at__gte": wanted["since"],
            "created_at__lte": wanted["until"],
        }
        return rows.filter(**{lookup: value for lookup, value in conditions.items() if value})


@page(Role.ADMIN, Role.SECURITY)
def log(request: PageRequest) -> HttpResponse:
    form = Filters(request.GET)
    paged = paginate(request, form.events(request.actor))
    about = [(each.subject, {**each.detail, "actor": each.actor_id}) for each in paged.rows]
    names = naming.to_show(request.actor, about)
    rows = [(event, names.get(event.subject), _details(event)) for event in paged.rows]
    context = {"form": form, "paged": paged, "rows": rows, "names": names}
    return show(request, "audit/log.html", context)


@page(Role.SECURITY)
def download(request: PageRequest) -> HttpResponse:
    """Export the whole log. A filtered log could not be checked against its hash chain."""
    lines = (f"{json.dumps(entry)}\n" for entry in export.entries(actor=request.actor))
    saved_as = f'attachment; filename="audit-{request.tenant.slug}.jsonl"'
    response = StreamingHttpResponse(
        lines, content_type="application/jsonl", headers={"Content-Disposition": saved_as}
    )
    return cast(HttpResponse, response)  # `page` touches only its headers


def _details(event: AuditEvent) -> list[tuple[str, list[Any], bool]]:
    """Return each detail's name, its values, and whether it is long, to be shown folded."""
    folded = ("digest", "definition", "totals")
    return [
        (name, value if isinstance(value, list) else [value], name.endswith(folded))
        for name, value in event.detail.items()
        if name != "names"  # they are shown in place of their ids
    ]


urlpatterns = [path("", log, name="audit"), path("export", download, name="audit-export")]
