from django.db import models
from django.db.models import Q

from agents.limits import NAME_CHARS
from agents.models import Agent, EndUser
from agents.models.base import JsonText, TenantRow, primary_id


class Namespace(TenantRow):
    """A set of records: either one user's own, or shared under a name."""

    id = primary_id("nsp")
    user = models.OneToOneField(EndUser, models.PROTECT, null=True, related_name="namespace")
    name = models.CharField(max_length=NAME_CHARS, default="")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["tenant", "name"], condition=Q(user=None), name="shared_namespace_name"
            )
        ]

    @property
    def shared(self) -> bool:
        return self.user_id is None


class Grant(TenantRow):
    """An agent's access to a shared namespace: to read, and with `writes` also to write."""

    namespace = models.ForeignKey(Namespace, models.PROTECT, related_name="grants")
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="+", db_index=False)
    writes = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "namespace"], name="grant_once")]


class WriteLimit(TenantRow):
    """The kinds that an agent may propose. Without a row, it may propose all."""

    agent = models.OneToOneField(Agent, models.PROTECT, related_name="+")
    kinds = JsonText()


class Attribute(TenantRow):
    """An admin's entry in the attribute list. It replaces a default of the same name."""

    class Risk(models.TextChoices):
        LOW = "low", "Low risk"
        CONFIRM = "confirm", "Needs the user's confirmation"
        PERMISSION = "permission", "A permission: refused"

    name = models.CharField(max_length=NAME_CHARS)
    risk = models.CharField(max_length=12, choices=Risk)
    values = JsonText(default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="attribute_name")]
