"""Encrypted storage for forms. Only the browser holds a value's key; the server has a digest."""

import json
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from agents import audit, encryption
from agents.models import SealedForm

LIFE = timedelta(hours=12)


def reserve(key: str) -> bool:
    """Take `key`, with no value yet. Returns False if it is taken already."""
    now = timezone.now()
    SealedForm.objects.filter(created_at__lt=now - LIFE).delete()
    return SealedForm.objects.get_or_create({"created_at": now}, digest=audit.keyed(key))[1]


def write(key: str, value: Any) -> None:
    """Store the value of a reserved key."""
    _row(key).update(
        sealed=encryption.encrypt(json.dumps(value), owner=key), created_at=timezone.now()
    )


def read(key: str) -> Any:
    """Return the key's value, or None if it has none or has expired."""
    row = _row(key).filter(created_at__gte=timezone.now() - LIFE).first()
    text = encryption.decrypt(row.sealed, owner=key) if row else None
    return json.loads(text) if text else None


def delete(key: str) -> None:
    _row(key).delete()


def _row(key: str) -> QuerySet[SealedForm]:
    return SealedForm.objects.filter(digest=audit.keyed(key))
