"""What a call needs to know once it is headed for review, in one query."""

from typing import Any, NamedTuple, Self

from django.db.models import Func, IntegerField, OuterRef, QuerySet, Subquery

from agents.db.compiled import compiled
from agents.detection import findings
from agents.models import Call, Route, Run
from agents.plans import using


class Outlook(NamedTuple):
    may_have_plans: bool
    queued: int  # calls of its conversation, including any that are overdue
    group_id: Any  # of its tool's group, or None
    flagged: bool  # a detector has flagged something that the run read lately

    @classmethod
    def of(cls, call: Call) -> Self:
        recent = (call.log, call.position - findings.RECENT, call.position)
        return cls(*_outlook(call.run_id, call.tool, *recent)[0])


@compiled
def _outlook(run_id: str, tool: str, log: str, after: int, upto: int) -> QuerySet[Run, Any]:
    queued = Call.objects.filter(conversation=OuterRef("conversation"), state=Call.State.QUEUED)
    route = Route.objects.filter(tenant=OuterRef("tenant"), tool=tool)
    return Run.objects.filter(id=run_id).values_list(
        using.may_have_plans([tool]),
        Subquery(queued.values_list(Func(template="COUNT(*)", output_field=IntegerField()))),
        Subquery(route.values("group")),
        findings.any_between(log, after, upto),
    )
