"""Importing, exporting and testing the whole policy as a TOML file."""

from textwrap import shorten

from django.http import HttpResponse, QueryDict

from agents import packs
from agents.errors import Invalid
from agents.insights import policy_reports
from agents.insights.replay.dry_run import try_policy
from agents.limits import LABEL_FILE_BYTES
from agents.models import Role
from agents.policy import importing, stored
from agents.policy.exporting import as_written, dump_policy
from agents.policy.file import NOUNS, PolicyFile, read_policy
from agents.policy.value import Policy
from agents.text import digest
from agents.tomlfile.writing import inline
from agents.tools import registry
from console.pages.common import drafts
from console.pages.common.base import FORM, POST, PageRequest, ProblemShown, done, page, show
from console.pages.common.stale import TENANT, EditForm
from console.pages.tools import differences
from console.pages.tools.replay import shown, unseen


@page(methods=FORM)
def upload(request: PageRequest) -> HttpResponse:
    sent = drafts.sent(request) or QueryDict()
    if request.method == "POST" or "labels" in sent or "pack" in request.GET:
        request.actor.require(Role.ADMIN)
        with ProblemShown(request):
            return _import(request, read_policy(_text(request, sent)))
    return show(request, "tools/file.html", {})


def _import(request: PageRequest, file: PolicyFile) -> HttpResponse:
    """Show a preview of what the file changes, or import it if the admin has seen that."""
    actor, text = request.actor, file.text.replace("\r\n", "\n")  # a browser changes line ends
    form = EditForm(request, lambda: _replaced(request.tenant.id, file.policy))
    preview = importing.preview(actor=actor, file=file)
    report = try_policy(actor=actor, policy=file.policy)
    if form.is_valid() and not request.FILES and not unseen(request, report, text):
        with ProblemShown(request), form.saving(TENANT, "tools", "plans"):
            found = differences.of_preview(preview, request.tenant.id)
            if any(each.undone for each in found) and "undo" not in request.POST:
                raise Invalid("Nothing was imported. Confirm that you mean to undo those changes.")
            summary = policy_reports.apply(actor=actor, file=file)["summary"]
            brief = (shorten(line, 200, placeholder=" …") for line in summary.splitlines())
            return done(request, " ".join(["Imported the file.", *brief]), "tools")
        preview = importing.preview(actor=actor, file=file)  # a colleague may have been quicker
    found = differences.of_preview(preview, request.tenant.id)
    context = {
        "form": form,
        "labels": text,
        "replay": shown(request, report, text),
        "warnings": preview.warnings,
        "differences": found,
        "undone": sum(each.undone for each in found),
    }
    return show(request, "tools/import.html", context)


def _replaced(tenant_id: str, file: Policy) -> dict[str, str]:
    """Return the present state of all that the file would replace or retire, by name."""
    tools = registry.look_up(tenant_id, file.tools).items()
    found = {name: f"Version {tool.label_version}" for name, tool in tools if tool.label_version}
    now = as_written(stored.current(tenant_id))
    plans = () if file.plans is None else now["plans"]
    for section, names in (
        ("audiences", file.audiences),
        ("plans", plans),
        ("agents", file.agents),
    ):
        for name in now[section].keys() & names:
            text = inline(now[section][name])
            short = text if len(text) <= 200 else f"{text:.200}… ({digest(text):.12})"
            found[f"{NOUNS[section].capitalize()} {name}"] = short
    return found


def _text(request: PageRequest, sent: QueryDict) -> bytes:
    """Return the uploaded file, the copy of it that the preview page posts back, or a pack."""
    if (uploaded := _uploaded(request, "file")) is not None:
        return uploaded
    if "labels" in sent:
        return sent.get("labels", "").encode()
    if "pack" not in request.GET:
        raise Invalid("Choose a file to import.")
    pack, labelled = packs.named(request.GET["pack"]), registry.current_labels(request.actor)
    return pack.as_toml(request.GET.get("prefix"), without=labelled).encode()


def _uploaded(request: PageRequest, name: str) -> bytes | None:
    files = request.FILES.getlist(name)
    return bytes(files[0].read(LABEL_FILE_BYTES + 1)) if files else None


@page()
def download(request: PageRequest) -> HttpResponse:
    text = dump_policy(stored.current(request.tenant.id))
    saved_as = {"Content-Disposition": f'attachment; filename="{request.tenant.slug}-policy.toml"'}
    return HttpResponse(text, "application/toml; charset=utf-8", headers=saved_as)


@page(Role.ADMIN, methods=POST)
def test(request: PageRequest) -> HttpResponse:
    result, policy = None, _uploaded(request, "policy")
    with ProblemShown(request):
        if (cases := _uploaded(request, "file")) is None:
            raise Invalid("Choose a file of cases.")
        result = policy_reports.run_cases(actor=request.actor, case_file=cases, policy_file=policy)
    return show(request, "tools/file.html", {"result": result, "with_file": policy is not None})
