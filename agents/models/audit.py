from django.db import models
from django.db.models import Q

from agents.limits import NAME_CHARS
from agents.models.base import IdField, JsonText, TenantRow


class AuditEvent(TenantRow):
    """Who changed what. Rows hold no payloads, never change, and go only once they are archived."""

    actor_kind = models.CharField(max_length=16)
    actor_id = IdField(default="")
    actor_name = models.CharField(max_length=NAME_CHARS)
    action = models.CharField(max_length=64)
    subject = IdField()
    detail = JsonText(default=dict)
    # The row's place in the tenant's hash chain. A worker sets both, once.
    sequence = models.BigIntegerField(null=True)
    seal = models.CharField(max_length=64, null=True)  # noqa: DJ001 - null until it is sealed

    class Meta:
        indexes = [
            models.Index(fields=["id"], condition=Q(sequence=None), name="audit_unsealed"),
            models.Index(
                fields=["tenant", "sequence"],
                condition=Q(sequence__isnull=False),
                name="audit_chain",
            ),
            models.Index(fields=["tenant", "id"], name="audit_by_tenant"),
            models.Index(fields=["subject"], name="audit_by_subject"),
        ]


class AuditHead(models.Model):
    """Where a tenant's chain ends. It is signed, so that nobody can recompute or shorten it."""

    tenant = models.OneToOneField("agents.Tenant", models.PROTECT, primary_key=True)
    sequence = models.BigIntegerField()
    seal = models.CharField(max_length=64)
    signature = models.CharField(max_length=64)


class Horizon(models.Model):
    """Where a tenant's history now begins. Without a row, nothing has been deleted.

    The audit log's guard reads this table, so on SQLite a migration that alters it must first drop
    the trigger `audit_no_delete`.
    """

    tenant = models.OneToOneField("agents.Tenant", models.PROTECT, primary_key=True)
    # The last audit entry that is archived, and the seal before it. Earlier entries may be deleted.
    sequence = models.BigIntegerField(default=0)
    previous_seal = models.CharField(max_length=64, default="")
    signature = models.CharField(max_length=64, default="")
    # Conversations that have been idle since before this time may be deleted.
    pruned_before = models.DateTimeField(null=True)
    last_pruned_event = models.BigIntegerField(default=0)  # the last entry about a deleted call

    @classmethod
    def of(cls, tenant_id: str) -> "Horizon":
        return cls.objects.filter(tenant_id=tenant_id).first() or cls(tenant_id=tenant_id)


class StoredRequest(TenantRow):
    """The outcome of a request that had an Idempotency-Key. It holds ids, never text."""

    actor_id = IdField()
    key_digest = models.CharField(max_length=64)
    request_digest = models.CharField(max_length=64)
    outcome = JsonText(default=dict)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["actor_id", "key_digest"], name="stored_request_key")
        ]
        indexes = [models.Index(fields=["created_at"], name="stored_request_by_age")]
