"""End what people kept when they lost a role: keys, invitations, groups and reserved calls."""

from datetime import timedelta

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.utils import timezone

INVITATION_LIFE = timedelta(days=3)


def end_lost_access(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    AuditEvent, Member, Reservation = (
        apps.get_model("agents", name) for name in ("AuditEvent", "Member", "Reservation")
    )
    for member in Member.objects.all():
        # The audit log also shows a role that was lost and has been given back since.
        changes = AuditEvent.objects.filter(subject=member.id, action="member.roles_changed")
        history = [(change.created_at, change.detail["after"]) for change in changes]
        history.append((timezone.now(), member.roles))
        for key in member.keys.filter(revoked_at=None):
            if any(at > key.created_at and key.role not in roles for at, roles in history):
                member.keys.filter(id=key.id).update(revoked_at=timezone.now())
                AuditEvent.objects.create(
                    tenant_id=member.tenant_id,
                    actor_kind="system",
                    actor_name="pratique",
                    action="key.revoked",
                    subject=key.id,
                    detail={"names": {key.id: member.name}},
                )
        if member.invitation_expires_at:
            invited_at = member.invitation_expires_at - INVITATION_LIFE
            if any(at > invited_at and not roles for at, roles in history):
                member.invitation_digest, member.invitation_expires_at = "", None
                member.save()
        if "reviewer" not in member.roles:
            member.seats.all().delete()
            Reservation.objects.filter(member=member).delete()


class Migration(migrations.Migration):
    dependencies = [("agents", "0012_writers_and_refused_reports")]

    operations = [migrations.RunPython(end_lost_access, migrations.RunPython.noop)]
