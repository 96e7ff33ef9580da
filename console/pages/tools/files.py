"""Importing and exporting labels as a TOML file."""

from django.http import HttpResponse, QueryDict

from agents.errors import Invalid
from agents.gate.label import Label
from agents.insights.replay.dry_run import try_labels
from agents.limits import LABEL_FILE_BYTES
from agents.models import Role
from agents.tools import registry
from agents.tools.labelfile import dump_labels, parse_labels
from console.pages.common import drafts
from console.pages.common.base import FORM, PageRequest, ProblemShown, done, page, show
from console.pages.common.stale import EditForm
from console.pages.tools import differences
from console.pages.tools.replay import shown, unseen


@page(methods=FORM)
def upload(request: PageRequest) -> HttpResponse:
    sent = drafts.sent(request) or QueryDict()
    if request.method == "POST" or "labels" in sent:
        request.actor.require(Role.ADMIN)
        with ProblemShown(request):
            return _import(request, parse_labels(_text(request, sent)))
    return show(request, "tools/file.html", {})


def _import(request: PageRequest, labels: dict[str, Label]) -> HttpResponse:
    """Show a preview of what the labels replace, or import them if the admin has seen it."""

    def stored() -> dict[str, str]:
        tools = registry.look_up(request.tenant.id, labels).items()
        return {name: f"Version {tool.label_version}" for name, tool in tools if tool.label_version}

    form, text = EditForm(request, stored), dump_labels(labels)
    report = try_labels(actor=request.actor, labels=labels)
    found = differences.of_file(request.tenant.id, labels)
    previewed = not request.FILES or not any(each.tool.label_version for each in found)
    if form.is_valid() and previewed and not unseen(request, report, text):
        with ProblemShown(request), form.saving("tools"):
            if any(each.undoes for each in found) and "undo" not in request.POST:
                raise Invalid("Nothing was imported. Confirm that you mean to undo those changes.")
            changed = registry.import_labels(actor=request.actor, labels=labels)
            message = f"Imported the file. Labels changed: {len(changed)} of {len(labels)}."
            return done(request, message, "tools")
        found = differences.of_file(request.tenant.id, labels)  # a colleague may have been quicker
    context = {
        "form": form,
        "labels": text,
        "replay": shown(request, report, text),
        "differences": found,
        "undone": sum(bool(each.undoes) for each in found),
    }
    return show(request, "tools/import.html", context)


def _text(request: PageRequest, sent: QueryDict) -> bytes:
    """Return the uploaded file, or the copy of its labels that the preview page posts back."""
    if files := request.FILES.getlist("file"):
        return bytes(files[0].read(LABEL_FILE_BYTES + 1))
    if "labels" not in sent:
        raise Invalid("Choose a file to import.")
    return sent.get("labels", "").encode()


@page()
def download(request: PageRequest) -> HttpResponse:
    text = dump_labels(registry.current_labels(request.actor))
    saved_as = {"Content-Disposition": f'attachment; filename="{request.tenant.slug}-labels.toml"'}
    return HttpResponse(text, "application/toml; charset=utf-8", headers=saved_as)
