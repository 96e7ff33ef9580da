from django.db import models
from django.db.models import Q

from agents.limits import NAME_CHARS
from agents.models.base import TenantRow, primary_id
from agents.models.identity import Member


class ReviewGroup(TenantRow):
    """Reviewers who alone decide some tools' calls. A deleted group's row stays, for old calls."""

    id = primary_id("grp")
    name = models.CharField(max_length=NAME_CHARS)
    deleted_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["tenant", "name"], condition=Q(deleted_at=None), name="review_group_name"
            )
        ]


class Seat(models.Model):
    """A reviewer's place in a group. It is deleted when they lose the role."""

    group = models.ForeignKey(ReviewGroup, models.PROTECT, related_name="seats", db_index=False)
    member = models.ForeignKey(Member, models.PROTECT, related_name="seats")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["group", "member"], name="seat_once")]


class Route(TenantRow):
    """The group that decides a tool's calls."""

    tool = models.CharField(max_length=NAME_CHARS)
    group = models.ForeignKey(ReviewGroup, models.PROTECT, related_name="routes")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "tool"], name="route_once")]


class Reservation(models.Model):
    """A reviewer is looking at a queued call. It means nothing after `until`."""

    call = models.OneToOneField("agents.Call", models.PROTECT, primary_key=True)
    member = models.ForeignKey(Member, models.PROTECT, related_name="+")
    until = models.DateTimeField(db_index=True)
