"""Finding a chat's run from its transcript's marks, for a harness that keeps no state.

Chats can begin alike, so several runs may have the mark of one transcript. Each such mark is taken
by one next request, which leaves the other runs for the other chats.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Count, F, Max, Q, QuerySet
from django.utils import timezone

from agents import access, limits
from agents.actors import Actor
from agents.db import locks
from agents.models import Mark, Run
from agents.runs import lifecycle, marks

MARK = "pratique:thread"  # on each run that is found this way, so that retention keeps its marks
_STRICTEST_FIRST = (F("run__paused_at").asc(nulls_last=True), "-run__tainted", "-run__private")


@dataclass(frozen=True)
class Thread:
    """What a request shows of its chat. The API's `ThreadKeys` describes each field."""

    user: str
    request: str
    name: str = ""
    follows: Sequence[str] = ()
    holds: Sequence[str] | None = None
    quotes: Sequence[str] = ()
    calls: Sequence[str] = ()
    anonymous: bool = False


def run_of(actor: Actor, thread: Thread) -> Run | None:
    """Return the chat's run, starting one if need be, or None if that takes `holds` to tell."""
    locks.exclusive(f"thread:{actor.id}:{thread.name or thread.follows[-1:] or thread.request}")
    needs_head = bool(thread.follows) and thread.holds is None
    if thread.name and (named := _marked(actor, thread, [thread.name]).first()):
        return None if needs_head and not marks.marks_of(named.run, thread.follows) else named.run
    earlier, is_own = _by_head(actor, thread) if needs_head else _by_entries(actor, thread)
    if needs_head and not earlier:
        return None
    is_held = bool(earlier and thread.holds)
    if not (earlier or thread.name) and (earlier := _repeated(actor, thread)):
        is_own = not thread.anonymous
    earlier = earlier or _quoted(actor, thread)
    taken = [thread.name] if thread.name else thread.follows if needs_head else ()
    new = dict.fromkeys(taken, thread.request)
    if earlier and is_own and not thread.name:
        run = earlier
    else:
        continues = earlier.id if earlier else None
        run = lifecycle.start_run(actor=actor, user=thread.user, continues=continues)
        new[MARK] = ""
    if is_held and run != earlier:  # make it the best match for a repeat
        new |= {**marks.marks_of(run, thread.holds or ()), thread.request: ""}
    marks.set_marks(actor=actor, run=run, marks=new)
    return run


def _by_head(actor: Actor, thread: Thread) -> tuple[Run | None, bool]:
    """Return a run that has given the transcript's last answer, and whether it is this chat's."""
    for key in thread.follows:
        heads = _marked(actor, thread, [key]).order_by("-set_at")
        if own := heads.filter(value="").first() or heads.filter(value=thread.request).first():
            return own.run, True
        if forked := list(heads.order_by(*_STRICTEST_FIRST, "-set_at")[:2]):
            return forked[0].run, len(forked) == 1
    return None, False


def _by_entries(actor: Actor, thread: Thread) -> tuple[Run | None, bool]:
    """Return the run that knows most of a changed transcript, and whether it is this chat's."""
    if not thread.holds:
        return None, False
    by_run = _marked(actor, thread, [*thread.holds, thread.request]).values("run")
    counted = by_run.annotate(known=Count("id"), last=Max("set_at"))
    best = list(counted.order_by("-known", *_STRICTEST_FIRST, "-last")[:2])
    if not best:
        return None, False
    run = access.run(actor, best[0]["run"])
    is_alone = len(best) == 1 or best[0]["known"] > best[1]["known"]
    return run, is_alone and (best[0]["known"] > 1 or bool(marks.marks_of(run, thread.holds[:1])))


def _repeated(actor: Actor, thread: Thread) -> Run | None:
    """Return the run of an equal first request, if a new run could repeat a call's effect."""
    ids = _marked(actor, thread, thread.calls).order_by("-set_at").values_list("value", flat=True)
    lately = timezone.now() - timedelta(seconds=limits.REPEATED_REQUEST_SECONDS)
    unanswered = ~Q(executor="harness")
    if not thread.anonymous:  # or a stranger who asks the same would get the approved call
        unanswered |= ~Q(approver="") & Q(result=None)
    calls = access.calls(actor).filter(unanswered, id__in=list(ids[: limits.CALLS_PER_BATCH]))
    call = calls.filter(Q(finished_at=None) | Q(finished_at__gt=lately)).order_by("id").last()
    return call.run if call else None


def _quoted(actor: Actor, thread: Thread) -> Run | None:
    """Return the strictest of the runs that a new chat's messages quote."""
    mark = _marked(actor, thread, thread.quotes).order_by(*_STRICTEST_FIRST, "-set_at").first()
    return mark.run if mark else None


def _marked(actor: Actor, thread: Thread, keys: Sequence[str]) -> QuerySet[Mark]:
    """Return the marks with these keys, in any of the agent's runs for the thread's user."""
    found = Mark.objects.filter(key_digest__in=[marks.digest_of(key) for key in keys])
    return found.filter(run__agent_id=actor.id, run__user__name=thread.user).select_related("run")
