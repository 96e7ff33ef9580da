"""One tool: its definition, its label, and how both have changed."""

from functools import partial
from typing import Any

from django.http import HttpResponse

from agents.errors import NotFound
from agents.gate import sentences
from agents.gate.fields import NAME
from agents.gate.label import UNLABELLED, Label
from agents.insights.replay.dry_run import try_labels
from agents.models import LabelVersion, Role, Tool
from agents.tools import registry
from console.pages.common.base import FORM, PageRequest, ProblemShown, done, page, show
from console.pages.common.paging import paginate
from console.pages.tools import advice, trial, wording
from console.pages.tools.forms import LabelForm
from console.pages.tools.replay import unseen


@page(methods=FORM)
def tool(request: PageRequest, name: str) -> HttpResponse:
    """Show or label a tool. Any valid name works, so a label can precede the first call."""
    if not NAME.fullmatch(name):
        raise NotFound("No tool can have this name.")
    find = partial(registry.tool_named, request.actor.tenant_id, name)
    form, replay = LabelForm(request, lambda: _stored(find())), None
    if request.method == "POST":
        request.actor.require(Role.ADMIN)
    if form.is_valid() and form.result:
        with ProblemShown(request):
            labels = {name: form.result}
            report = try_labels(actor=request.actor, labels=labels, accept_definitions=True)
            if not (replay := unseen(request, report, labels)):
                return _save(request, name, form, form.result)
    tool = find()  # read after the form, so the page shows any definition that the form accepts
    suggested = wording.suggestion(tool)
    if from_suggestion := suggested and "suggested" in request.GET:
        form.initial.update(form.values_of(suggested))
    adviser = advice.Adviser(request.actor)
    context = {
        "tool": tool,
        "form": form,
        "replay": replay,
        "label_text": wording.label_text(tool.label),
        "suggestion": suggested and suggested != tool.label and wording.label_text(suggested),
        "from_suggestion": from_suggestion,
        "arguments": advice.arguments(tool),
        "schema": tool.parameters and wording.schema_text(tool.parameters),
        "concerns": adviser.concerns(tool),
        "trial": trial.blank_form(each.name for each in advice.arguments(tool)),
        "known": adviser.known(tool),
        "sentences": sentences.of_label(tool.effective_label),
        "diff": tool.definition_changed
        and wording.definition_diff(tool.previous_definition, tool.definition),
        **_history(request, tool),
    }
    return show(request, "tools/tool.html", context)


def _stored(tool: Tool) -> dict[str, Any]:
    opened = {"version": tool.label_version, "seen_definition": tool.definition_digest}
    return LabelForm.values_of(tool.label) | opened


def _save(request: PageRequest, name: str, form: LabelForm, label: Label) -> HttpResponse:
    seen = {key: form.cleaned_data[key] for key in ("version", "seen_definition")}
    with form.saving("tools"):
        saved = registry.set_label(actor=request.actor, name=name, label=label, **seen)
    changed = saved.label_version != seen["version"]
    message = f"Saved as version {saved.label_version}." if changed else "Nothing changed."
    return done(request, message, "tool", name)


def _history(request: PageRequest, tool: Tool) -> dict[str, Any]:
    versions = LabelVersion.objects.filter(tool_id=tool.id)
    paged = paginate(request, versions, "-version")
    before = versions.filter(version__in=[row.version - 1 for row in paged.rows])
    earlier = {row.version + 1: row for row in before}
    history = [_change(earlier.get(row.version), row) for row in paged.rows]
    return {"paged": paged, "history": history}


def _change(before: LabelVersion | None, after: LabelVersion) -> dict[str, Any]:
    label = Label.parse(before.fields) if before else UNLABELLED
    definitions = (before and before.definition, after.definition)
    return {
        "version": after,
        "changes": wording.label_changes(label, Label.parse(after.fields)).values(),
        "diff": all(definitions) and wording.definition_diff(definitions[0] or {}, definitions[1]),
    }
