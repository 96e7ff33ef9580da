"""Paging through a list by cursor, so that a late page costs no more than the first."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from django.core import signing
from django.db.models import Model, Q, QuerySet
from django.http import HttpRequest

from agents import limits
from agents.errors import Invalid

M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class Paged(Generic[M]):
    """One page of rows, for parts/pager.html. The links keep the request's filters."""

    rows: list[M]
    next_url: str
    first_url: str


def paginate(request: HttpRequest, rows: QuerySet[M], *order: str) -> Paged[M]:
    """Return one page, newest first. `order` may name other non-null fields, the last unique."""
    order = order or ("-id",)
    names = [field.removeprefix("-") for field in order]
    signer = signing.Signer(salt=f"pratique.cursor:{rows.model._meta.label}:{order}")
    query = request.GET.copy()
    if cursor := query.pop("after", [""])[-1]:
        try:
            rows = rows.filter(
                Q(*ranges_after(order, signer.unsign_object(cursor)), _connector=Q.OR)
            )
        except signing.BadSignature:
            raise Invalid("This link to a later page is damaged. Open the list again.") from None
    found = list(rows.order_by(*order)[: limits.PAGE_SIZE + 1])
    first_url, next_url = f"?{query.urlencode()}" if cursor else "", ""
    if found[limits.PAGE_SIZE :]:
        del found[-1]
        query["after"] = signer.sign_object([str(getattr(found[-1], name)) for name in names])
        next_url = f"?{query.urlencode()}"
    return Paged(found, next_url, first_url)


def ranges_after(order: Sequence[str], values: Sequence[object]) -> list[Q]:
    """Return index ranges that hold the rows after `values` in `order`, nearest range first."""
    ranges, same = [], Q()
    for field, value in zip(order, values, strict=True):
        name = field.removeprefix("-")
        ranges.append(same & Q(**{f"{name}__{'gt' if name == field else 'lt'}": value}))
        same &= Q(**{f"{name}__in": [value]})  # `=False` becomes NOT, which SQLite must scan
    return ranges[::-1]
