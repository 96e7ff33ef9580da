from django.db import models
from django.db.models import Q

from agents.limits import NAME_CHARS
from agents.models.base import JsonText, TenantRow, primary_id
from memory.models.namespaces import Namespace


class Import(TenantRow):
    """One file of existing memories. Its id is the `batch` of the records that it added."""

    class State(models.TextChoices):
        CHECKED = "checked"  # an admin has yet to confirm its preview
        RUNNING = "running"
        FINISHED = "finished"
        STOPPED = "stopped"

    id = primary_id("imp")
    namespace = models.ForeignKey(Namespace, models.PROTECT, related_name="imports")
    state = models.CharField(max_length=8, choices=State, default=State.RUNNING)
    file_name = models.CharField(max_length=255)
    started_by = models.CharField(max_length=NAME_CHARS)
    ended_at = models.DateTimeField(null=True)

    total = models.PositiveIntegerField()  # memories to import; each ends as one of the next four
    added = models.PositiveIntegerField(default=0)
    repeated = models.PositiveIntegerField(default=0)
    removed = models.PositiveIntegerField(default=0)  # erased, rejected or corrected here before
    quarantined = models.PositiveIntegerField(default=0)
    # Rows of the file that were left out, and are not counted in `total`.
    blank = models.PositiveIntegerField(default=0)
    inactive = models.PositiveIntegerField(default=0)
    of_others = models.PositiveIntegerField(default=0)
    notes = JsonText(default=list)  # see memory.importing.parse.Contents

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "id"], name="import_by_tenant"),
            models.Index(fields=["id"], condition=Q(ended_at=None), name="unfinished_import"),
        ]

    @property
    def done(self) -> int:
        return self.added + self.repeated + self.removed + self.quarantined


class ImportPart(models.Model):
    """Validated memories that wait to be stored. The transaction that stores them deletes this."""

    batch = models.ForeignKey(Import, models.PROTECT, related_name="parts")
    memories = JsonText()  # see memory.importing.parse.Memory
