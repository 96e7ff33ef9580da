from django.contrib.auth.models import AbstractUser
from django.db import models
from django.db.models import Q
from django.utils import timezone

from agents.limits import NAME_CHARS
from agents.models.base import IdField, JsonText, TenantRow, primary_id


class Role(models.TextChoices):
    AGENT = "agent"
    APP = "app"
    REVIEWER = "reviewer"
    ADMIN = "admin"
    SECURITY = "security"


STAFF_ROLES = (Role.REVIEWER, Role.ADMIN, Role.SECURITY)


class Tenant(models.Model):
    id = primary_id("ten")
    slug = models.CharField(max_length=63, unique=True)
    dispatch_held = models.BooleanField(default=False)  # from a restore until it is reconciled
    erasing = models.BooleanField(default=False)  # see agents.erasure_hold
    audiences_version = IdField(default="")  # new with each change, so processes can cache them
    # The calls that prerequisites ask for: tool -> `same`, joined by commas -> a random salt.
    required = JsonText(default=dict)
    created_at = models.DateTimeField(default=timezone.now)


class Person(AbstractUser):
    """A console login. Its roles in a tenant are those of its `Member` there."""


class Member(TenantRow):
    """Someone who works in a tenant, through a login, personal keys or both."""

    id = primary_id("mbr")
    name = models.CharField(max_length=NAME_CHARS)
    roles = JsonText(default=list)
    person = models.ForeignKey(Person, models.PROTECT, null=True, related_name="memberships")
    invitation_digest = models.CharField(max_length=64, default="")
    invitation_expires_at = models.DateTimeField(null=True)
    suspended_by = IdField(default="")  # a restore. See agents.identity.suspension

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["tenant", "name"], name="member_name"),
            models.UniqueConstraint(fields=["tenant", "person"], name="member_person"),
        ]


class Agent(TenantRow):
    """The owner of runs. They do not belong to a key, so a key can rotate during a run."""

    class Writers(models.TextChoices):
        USER = "user", "Only its own user"
        OUTSIDERS = "outsiders", "Outsiders"

    id = primary_id("agt")
    name = models.CharField(max_length=NAME_CHARS)
    disabled_at = models.DateTimeField(null=True)
    observe_mode = models.BooleanField(default=False)  # the gate records and does not enforce
    writers = models.CharField(max_length=16, choices=Writers, default=Writers.USER)
    unattended = models.BooleanField(default=False)  # nobody reads its answers

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="agent_name")]


class App(TenantRow):
    """The back end that signs users in. Its keys speak for one named user at a time."""

    id = primary_id("app")
    name = models.CharField(max_length=NAME_CHARS)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="app_name")]


class EndUser(TenantRow):
    """The user an agent works for, under the name its harness reports."""

    id = primary_id("usr")
    name = models.CharField(max_length=255)
    disabled_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="end_user_name")]


class Key(TenantRow):
    id = primary_id("key")
    role = models.CharField(max_length=16, choices=Role)
    agent = models.ForeignKey(Agent, models.PROTECT, null=True, related_name="keys")
    member = models.ForeignKey(Member, models.PROTECT, null=True, related_name="keys")
    app = models.ForeignKey(App, models.PROTECT, null=True, related_name="keys")
    # The only user for whom an app's key speaks. With none, it speaks for any.
    user = models.ForeignKey(EndUser, models.PROTECT, null=True, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    hint = models.CharField(max_length=16)  # the first characters, to tell keys apart
    scopes = JsonText(default=list)  # none: all that the role allows
    rate_limit = models.PositiveIntegerField(null=True)  # per minute; null: the install's default
    expires_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)
    suspended_by = IdField(default="")  # a restore. See agents.identity.suspension

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="key_has_one_holder",
                condition=Q(role="agent", agent__isnull=False, member=None, app=None)
                | Q(role="app", agent=None, member=None, app__isnull=False)
                | (~Q(role__in=["agent", "app"]) & Q(agent=None, member__isnull=False, app=None)),
            )
        ]

    @property
    def holder(self) -> Agent | Member | App:
        holder = self.agent or self.member or self.app
        assert holder is not None  # noqa: S101 - the constraint above, for the type checker
        return holder

    @property
    def live(self) -> bool:
        return not self.revoked_at and not (self.expires_at and self.expires_at <= timezone.now())
