"""A user's own memory: listed, confirmed, corrected and forgotten by them or by their run."""

from dataclasses import asdict

from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from rest_framework import serializers

from agents import access, limits
from agents.actors import Actor
from agents.api.base import Body, Endpoint, Page, PageQuery, operation, page, shaped
from agents.api.parsing import Shape, Text
from agents.api.runs import AGENT, RunEndpoint
from agents.audiences import people_of
from agents.db import locks
from agents.models import Role, Run
from memory import confirming, namespaces
from memory.api.answers import Stub, stub
from memory.api.decisions import AnswerToChange
from memory.api.fields import strings
from memory.eligibility.quarantines import Quarantines
from memory.erasure import forgetting
from memory.models import Record
from memory.recall import for_users
from memory.records import deciding
from memory.rules.authority import ORDER

APP = (Role.APP,)


class NamedUser(Shape):
    user = Text(limits.USER_CHARS, help_text="As the harness names them.")


class MemoryQuery(PageQuery, NamedUser):
    waiting = serializers.BooleanField(default=False, help_text="Only what awaits the user.")


class UsersAnswer(NamedUser, AnswerToChange):
    pass


class UsersCorrection(NamedUser):
    text = Text(limits.PASSAGE_CHARS, help_text="As the user typed it. Of a preference: its value.")


class UsersRecord(Shape):
    id = serializers.CharField()
    kind = serializers.ChoiceField(Record.Kind.values)
    state = serializers.ChoiceField(Record.State.values)
    text = serializers.CharField()
    about = serializers.CharField(help_text="A model's words to find it by. Show them to no model.")
    authority = serializers.ChoiceField(ORDER)
    untrusted = serializers.BooleanField(help_text="An outsider may have written it.")
    observed_at = serializers.DateTimeField()
    change = serializers.ChoiceField(
        Record.Change.values, allow_null=True, help_text="What the user is asked to confirm."
    )
    replaces = strings("The fact or the values that it would replace.")


class UsersRecords(Page):
    records = UsersRecord(many=True)


class Forgetting(Shape):
    decision = serializers.ChoiceField(["forgotten", "held", "refused"])
    rule = serializers.CharField()
    reason = serializers.CharField(help_text="Fit to show the model.")


class ForgetInRun(RunEndpoint):
    @operation("forget_memory", roles=AGENT, answer=Forgetting)
    def post(self, data: Body, id: str, record: str) -> Body:
        """Erase a record of the run's user: at once in a clean run, or else once they confirm."""
        asked: Body = {"actor": self.actor, "run": self.run(id), "record_id": record}
        return self.once(lambda: asdict(forgetting.forget_in_run(**asked)))


class UsersMemories(Endpoint):
    @operation("list_users_memories", roles=APP, takes=MemoryQuery, answer=UsersRecords)
    @transaction.atomic
    def get(self, data: Body) -> Body:
        """List the user's current records, and those that await their answer, oldest first."""
        if access.is_newcomer(self.actor, data["user"]):
            return {"records": [], "next": None}
        user, now = access.speaking_for(self.actor, data["user"]), timezone.now()
        locks.share_tenant(user.tenant_id)
        ended = Q(superseded_at__lte=now) | Q(valid_until__lte=now)
        wanted = Q(awaits=Record.Awaits.USER)
        if not data["waiting"]:
            wanted |= Q(state=Record.State.ACTIVE) & ~ended
        records, cursor = page(namespaces.records_of(user.user_id).filter(wanted), data)
        # Audiences know a user by name, and by the addresses that their latest run was given.
        run = access.runs(user).order_by("id").last() or Run(
            tenant_id=user.tenant_id, user_id=user.user_id
        )
        run.unattended = False
        shown = for_users.shown(
            records, Quarantines.of(user.tenant_id), people_of(run).may_be_shown
        )
        return {"records": list(map(_users_record, shown)), "next": cursor}


class UsersEndpoint(Endpoint):
    def user(self, data: Body) -> Actor:
        return access.speaking_for(self.actor, data["user"])

    def answer(self, data: Body, id: str, *, confirmed: bool) -> Body:
        user, change = self.user(data), data.get("change", "")
        given = {"actor": user, "record_id": id, "confirmed": confirmed, "change": change}
        self.once(lambda: {"record": confirming.confirm_as_user(**given).id})
        return stub(Record.objects.get(id=id))


class Confirm(UsersEndpoint):
    @operation("confirm_users_memory", roles=APP, takes=UsersAnswer, answer=Stub)
    def post(self, data: Body, id: str) -> Body:
        """Report the user's yes: the record is put to use, or forgotten if a run asked that."""
        return self.answer(data, id, confirmed=True)


class Decline(UsersEndpoint):
    @operation("decline_users_memory", roles=APP, takes=UsersAnswer, answer=Stub)
    def post(self, data: Body, id: str) -> Body:
        """Report the user's no. Their memory stays as it was."""
        return self.answer(data, id, confirmed=False)


class Correct(UsersEndpoint):
    @operation("correct_users_memory", roles=APP, takes=UsersCorrection, answer=Stub)
    def post(self, data: Body, id: str) -> Body:
        """Supersede an observation or a preference with what the user typed."""
        given = {"actor": self.user(data), "record_id": id, "text": data["text"]}
        outcome = self.once(lambda: {"record": deciding.correct_as_user(**given).id})
        return stub(Record.objects.get(id=outcome["record"]))


class Forget(UsersEndpoint):
    @operation("forget_users_memory", roles=APP, takes=NamedUser, answer=Forgetting)
    def post(self, data: Body, id: str) -> Body:
        """Erase a record, its earlier versions and its passage in the source. There is no undo."""
        user = self.user(data)
        return self.once(lambda: asdict(forgetting.forget_as_user(actor=user, record_id=id)))


def _users_record(each: for_users.Shown) -> Body:
    record = each.record
    change = record.change if record.awaits == Record.Awaits.USER else None
    return shaped(
        UsersRecord, record, untrusted=record.taints, change=change, replaces=each.replaces
    )
