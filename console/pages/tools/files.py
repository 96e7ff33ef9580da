"""Labels as a TOML file, in and out."""

from django.http import HttpResponse

from agents.errors import Invalid
from agents.limits import LABEL_FILE_BYTES
from agents.models import Role
from agents.replay.trying import try_labels
from agents.tools import registry
from agents.tools.labelfile import dump_labels, parse_labels
from console.pages.base import FORM, PageRequest, ProblemShown, done, page, show, url_for
from console.pages.insights.replay import unseen


@page(methods=FORM)
def upload(request: PageRequest) -> HttpResponse:
    if request.method == "POST":
        request.actor.require(Role.ADMIN)
        with ProblemShown(request):
            labels = parse_labels(_sent(request))
            text, report = dump_labels(labels), try_labels(actor=request.actor, labels=labels)
            if replay := unseen(request, report, text):
                return show(request, "insights/import.html", {"replay": replay, "labels": text})
            changed = registry.import_labels(actor=request.actor, labels=labels)
            message = f"Imported the file. Labels changed: {len(changed)} of {len(labels)}."
            return done(request, message, url_for(request, "tools"))
    return show(request, "tools/file.html", {})


def _sent(request: PageRequest) -> bytes:
    """The file, or its labels as the page of their replay sends them back."""
    if files := request.FILES.getlist("file"):
        return bytes(files[0].read(LABEL_FILE_BYTES + 1))
    if "labels" not in request.POST:
        raise Invalid("Choose a file to import.")
    return request.POST.get("labels", "").encode()


@page()
def download(request: PageRequest) -> HttpResponse:
    return HttpResponse(
        dump_labels(registry.current_labels(request.actor)),
        content_type="application/toml; charset=utf-8",
        headers={
            "Content-Disposition": f'attachment; filename="{request.tenant.slug}-labels.toml"'
        },
    )
