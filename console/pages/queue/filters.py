"""The queue's filters. They stay in the URL from the list to a card, and from card to card."""

from dataclasses import dataclass
from typing import Self
from urllib.parse import urlencode

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery

from agents import access, limits
from agents.calls import reservations, routing
from agents.errors import Invalid
from agents.gate.decision import LIMITS
from agents.models import Call, Vote
from console.pages.common.base import PageRequest, url_for
from console.pages.common.paging import ranges_after
from console.pages.queue.inbox import CALL_LISTS, CallList

RISKS = {risk.name.lower(): risk for risk in reversed(Call.Risk)}
SHOWN = {"mine": "Mine to decide", "flagged": "Flagged", "stranded": "Group lacks reviewers"}
_FIELDS = {
    "tool": "tool",
    "agent": "run__agent__name",
    "user": "run__user__name",
    "run": "run_id",
    "group": "group_id",
}


@dataclass(frozen=True)
class Filters:
    request: PageRequest
    given: dict[str, str]

    @classmethod
    def of(cls, request: PageRequest) -> Self:
        names = ("state", "risk", "show", "limit", "same", "ids", *_FIELDS)
        asked = {name: request.GET.get(name, "").strip() for name in names}
        menus = (("state", CALL_LISTS), ("risk", RISKS), ("show", SHOWN), ("limit", LIMITS))
        for name, known in menus:
            if asked[name] and asked[name] not in known:
                raise Invalid(f"The filter {name} is one of {', '.join(known)}.")
        return cls(request, {name: value for name, value in asked.items() if value})

    @property
    def state(self) -> str:
        return self.given.get("state", "queued")

    @property
    def call_list(self) -> CallList:
        if "ids" not in self.given:
            return CALL_LISTS[self.state]
        # A notification's calls, in whatever state they are by now.
        ids = self.given["ids"].split(",")[: limits.PAGE_SIZE]
        return CallList(lambda actor: access.calls(actor).filter(id__in=ids), ("id",), "")

    @property
    def narrowed(self) -> bool:
        return bool(self.given.keys() - {"state"})

    @property
    def query(self) -> str:
        return f"?{urlencode(self.given)}" if self.given else ""

    def rows(self) -> QuerySet[Call]:
        wanted = Q(**{_FIELDS[name]: self.given[name] for name in self.given.keys() & _FIELDS})
        if "risk" in self.given:
            wanted &= Q(risk=RISKS[self.given["risk"]])
        if limit := self.given.get("limit"):
            wanted &= Q(rule=limit) | Q(review_rules__contains=f'"{limit}')
        actor = self.request.actor
        if "same" in self.given:  # by id, as a digest would confirm a guess at a secret argument
            model = access.calls(actor).filter(id=self.given["same"]).exclude(digest="")
            wanted &= Q(approvals_needed__gt=0, digest__in=model.values("digest"))
        rows = self.call_list.rows(actor).filter(wanted)
        match self.given.get("show"):
            case "mine":
                return self._mine(rows)
            case "flagged":
                return rows.filter(flagged=True)
            case "stranded":
                return routing.stranded(rows, actor.tenant_id)
        return rows

    def url(self, call_id: str | None = None) -> str:
        """Return the URL of a call's card, or of the list, with these filters."""
        parts = ("call", call_id) if call_id else ("queue",)
        return url_for(self.request, *parts) + self.query

    def beside(self, call: Call, *, backwards: bool = False) -> str | None:
        return self._first_after(self.rows(), call, backwards=backwards)

    def next_to_decide(self, call: Call) -> str | None:
        """Return the next call that this person can decide, wrapping round at the list's end."""
        rows = self._mine(self.rows()).exclude(id=call.id).exclude(self.voted())
        if "ids" in self.given:
            rows = rows.filter(state=Call.State.QUEUED)
        first = rows.order_by(*self.call_list.order).values_list("id", flat=True)
        return self._first_after(rows, call, backwards=False) or first.first()

    def voted(self) -> Exists:
        mine = Vote.objects.filter(member_id=self.request.actor.id, approves=True)
        return Exists(mine.filter(call=OuterRef("id"), version=OuterRef("version")))

    def _mine(self, rows: QuerySet[Call]) -> QuerySet[Call]:
        """Leave out calls that are routed to other groups or reserved by someone else."""
        actor = self.request.actor
        taken = reservations.live().filter(call=OuterRef("id")).exclude(member_id=actor.id)
        return rows.filter(routing.mine(actor), ~Exists(taken))

    def _first_after(self, rows: QuerySet[Call], call: Call, *, backwards: bool) -> str | None:
        order = self.call_list.order
        place = [getattr(call, field.removeprefix("-")) for field in order]
        if None in place:  # the call is not on this tab
            return None
        if backwards:
            order = tuple(f"-{field}".removeprefix("--") for field in order)
        # One subquery for each range: joined by OR, they make the database scan the whole queue.
        ids = rows.order_by(*order).values("id")
        probes = [Subquery(ids.filter(each)[:1]) for each in ranges_after(order, place)]
        return next(filter(None, Call.objects.values_list(*probes).get(id=call.id)), None)
