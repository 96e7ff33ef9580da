"""The records whose text a member of staff has no need to read. Security staff read all."""

from collections.abc import Collection

from django.db.models import Exists, OuterRef, Q, QuerySet

from agents import access
from agents.actors import Actor
from agents.gate.approvers import USER
from agents.models import Call, Role, Source
from memory import waiting
from memory.models import Record
from memory.rules import authority


def private_records(actor: Actor) -> QuerySet[Record]:
    """Return the records of users' own namespaces whose text is kept from the actor.

    They are what came from calls and conversations that `access.Privacy` hides and, but for
    reviewers, personal facts. A summary, or a correction made outside a run, may repeat one of
    them, so it is hidden where one is. Reviewers read what waits in their queue.
    """
    if not access.Privacy(actor).applies:
        return Record.objects.none()
    asked = Call.objects.filter(run__lock=OuterRef("run__lock")).exclude(approver="")
    hidden = Q(Exists(asked.filter(approver=USER)), ~Exists(asked.exclude(approver=USER)))
    hidden |= Q(call__approver=USER) | Q(source__call__approver=USER)
    own = access.in_tenant(Record, actor).filter(namespace__user__isnull=False)
    own = own.exclude(state=Record.State.ERASED).exclude(kind=Record.Kind.PROCEDURE)
    if actor.has(Role.REVIEWER):
        own = own.filter(dispute=None).exclude(id__in=waiting.for_staff(actor))
    else:
        # By its source too, as a held correction has no authority yet.
        users_words = Q(authority=authority.USER) | Q(source__kind=Source.Kind.USER_MESSAGE)
        hidden |= Q(users_words, kind=Record.Kind.OBSERVATION)
    derived = Q(kind=Record.Kind.SUMMARY) | Q(run=None, authority=authority.USER)
    beside = Record.objects.filter(hidden, namespace=OuterRef("namespace"))
    return own.filter(hidden | Q(derived, Exists(beside)))


def private_among(actor: Actor, ids: Collection[str]) -> set[str]:
    return set(private_records(actor).filter(id__in=ids).values_list("id", flat=True))
