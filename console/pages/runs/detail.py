"""One run as a timeline, and one source in full."""

from django.core.paginator import Paginator
from django.http import HttpResponse

from agents import access
from agents.errors import Forbidden
from agents.gate import sentences
from agents.models import Role, Source
from agents.runs import lifecycle, preconditions
from console.pages.common.base import POST, PageRequest, done, page, show
from console.pages.runs import timeline
from console.pages.runs.passages import PASTED, passages

MOMENTS_PER_PAGE = 200
LISTED_PASSAGES = 10
ROUTINE = ("script", "metadata", "comment")  # hidden text that most pages have, so listed last


@page()
def run(request: PageRequest, id: str) -> HttpResponse:
    run = preconditions.current(access.one(access.runs(request.actor), id))
    taint = timeline.taints(run).first()
    pages: Paginator[timeline.Moment]
    pages = Paginator(timeline.Moments(run), MOMENTS_PER_PAGE)  # type: ignore[arg-type]  # it uses only a length and slices
    moments = pages.get_page(request.GET.get("page"))
    tainted_at = taint.created_at if taint else None
    entries = timeline.entries(request.actor, run, list(moments), tainted_at=tainted_at)
    context = {"run": run, "taint": taint, "moments": moments, "entries": entries}
    readers = sentences.of_readers(run.audience)
    return show(request, "runs/run.html", {**context, "readers": readers})


@page(Role.ADMIN, Role.SECURITY, methods=POST)
def end(request: PageRequest, id: str) -> HttpResponse:
    lifecycle.end_run(actor=request.actor, run=access.one(access.runs(request.actor), id))
    message = "The run has ended. Its queued and approved calls can still run."
    return done(request, message, "run", id)


@page()
def source(request: PageRequest, id: str) -> HttpResponse:
    source = access.one(access.in_tenant(Source, request.actor).select_related("call", "run"), id)
    if access.Privacy(request.actor).hides_source(source):
        raise Forbidden("This text is its user's own. Only security staff can read it.")
    parts = passages(source, list(source.findings.order_by("id")))
    flagged = [(at, part) for at, part in enumerate(parts) if part.flagged]
    hidden = [(at, part) for at, part in enumerate(parts) if part.why not in ("", PASTED)]
    hidden.sort(key=lambda found: found[1].why in ROUTINE)
    context = {
        "source": source,
        "readers": sentences.of_readers(source.audience),
        "passages": parts,
        "hidden": hidden[:LISTED_PASSAGES],
        "flagged": flagged[:LISTED_PASSAGES],
        "more_flagged": len(flagged[LISTED_PASSAGES:]),
        "hidden_count": len(hidden),
    }
    return show(request, "runs/source.html", context)
