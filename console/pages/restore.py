"""Reconciling after a restore."""

from django import forms
from django.http import HttpResponse
from django.urls import path

from agents import access, limits
from agents.audit import naming
from agents.calls import restore_hold
from agents.errors import Invalid, NotFound
from agents.models import Call, Role
from console.backup import logins
from console.pages.common.base import FORM, POST, PageRequest, ProblemShown, done, page, show
from console.pages.common.paging import paginate


class Finish(forms.Form):
    reason = forms.CharField(
        label="What you checked",
        max_length=limits.REASON_CHARS,
        help_text="The audit log keeps your name and a digest of this.",
    )


@page(Role.ADMIN, Role.SECURITY, methods=FORM)
def overview(request: PageRequest) -> HttpResponse:
    form = Finish(request.POST or None)
    if form.is_valid():
        with ProblemShown(request):
            requeued = restore_hold.finish(actor=request.actor, **form.cleaned_data)
            news = f"The hold is lifted. Calls back in the review queue: {requeued}."
            return done(request, news, "queue")
    if not (restore := restore_hold.latest(request.actor)):
        return show(request, "restore/overview.html", {})
    context = {
        "restore": restore,
        "form": form,
        "deciding": request.actor.has(Role.ADMIN) and not restore.finished_at,
        "paged": paginate(request, restore.doubts.select_related("call"), "call_id"),
        "undecided": restore.doubts.filter(sent=None).count(),
        "applied": restore.changes.filter(applied=True).count(),
        "left": restore.changes.filter(applied=False).count(),
        "without_password": logins.without_password(request.actor),
        "unknown": access.calls(request.actor).filter(state=Call.State.UNKNOWN).count(),
    }
    return show(request, "restore/overview.html", context)


@page(Role.ADMIN, Role.SECURITY)
def changes(request: PageRequest) -> HttpResponse:
    if not (restore := restore_hold.latest(request.actor)):
        raise NotFound("This tenant has not been restored.")
    applied = "applied" in request.GET
    paged = paginate(request, restore.changes.filter(applied=applied), "sequence")
    names = naming.to_show(request.actor, [(change.subject, {}) for change in paged.rows])
    rows = [(change, names.get(change.subject)) for change in paged.rows]
    return show(request, "restore/changes.html", {"paged": paged, "rows": rows, "applied": applied})


@page(Role.ADMIN, methods=POST)
def decide(request: PageRequest) -> HttpResponse:
    answer, call_id = request.POST.get("sent"), request.POST.get("call", "")
    if answer not in ("yes", "no"):
        raise Invalid("Say whether the call was sent.")
    sent, count = answer == "yes", 1
    if call_id == "rest":
        count = restore_hold.decide_rest(actor=request.actor, sent=sent)
    else:
        restore_hold.decide(actor=request.actor, call_id=call_id, sent=sent)
    news = f"Marked as {'sent' if sent else 'not sent'}: {count}."
    return done(request, news, "restore")


urlpatterns = [
    path("", overview, name="restore"),
    path("changes/", changes, name="restore-changes"),
    path("decide", decide, name="restore-decide"),
]
