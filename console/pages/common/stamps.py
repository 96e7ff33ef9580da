"""The hidden, signed stamp on every form. It says which form this is, and who was shown it."""

import secrets
from dataclasses import astuple, dataclass
from datetime import timedelta

from django.core import signing
from django.http import HttpRequest

FIELD = "_stamp"
_LIFE = timedelta(days=30)
_SALT = "pratique.stamp"


@dataclass(frozen=True)
class Stamp:
    id: str  # random and never stored, as it is part of the key that encrypts the form's draft
    person: int | None
    page: str  # where the form was shown
    draft: str  # the id of the draft that the page was filled from, if any


def issue(request: HttpRequest, *, page: str, draft: str) -> str:
    stamp = Stamp(secrets.token_urlsafe(24), request.user.pk, page, draft)
    return signing.dumps(astuple(stamp), salt=_SALT)


def read(request: HttpRequest) -> Stamp | None:
    try:
        return Stamp(*signing.loads(request.POST.get(FIELD, ""), salt=_SALT, max_age=_LIFE))
    except signing.BadSignature:
        return None
