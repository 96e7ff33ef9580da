"""Labels as a TOML file, in and out."""

from django.http import HttpResponse

from agents.errors import Invalid
from agents.limits import LABEL_FILE_BYTES
from agents.tools import registry
from agents.tools.labelfile import dump_labels, parse_labels
from console.pages.base import FORM, PageRequest, ProblemShown, done, page, show, url_for


@page(methods=FORM)
def upload(request: PageRequest) -> HttpResponse:
    if request.method == "POST":
        with ProblemShown(request):
            if not (files := request.FILES.getlist("file")):
                raise Invalid("Choose a file to import.")
            labels = parse_labels(files[0].read(LABEL_FILE_BYTES + 1))
            changed = registry.import_labels(actor=request.actor, labels=labels)
            message = f"Imported the file. Labels changed: {len(changed)} of {len(labels)}."
            return done(request, message, url_for(request, "tools"))
    return show(request, "tools/file.html", {})


@page()
def download(request: PageRequest) -> HttpResponse:
    return HttpResponse(
        dump_labels(registry.current_labels(request.actor)),
        content_type="application/toml; charset=utf-8",
        headers={
            "Content-Disposition": f'attachment; filename="{request.tenant.slug}-labels.toml"'
        },
    )
