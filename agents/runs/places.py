"""Which part of a named store a call reads or writes: all of it, one user's part, or one item."""

import unicodedata
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from django.db.models import Q

from agents import audit, limits
from agents.gate.label import Label
from agents.gate.paths import values_at

Key = tuple[str, str, str]  # a store, a user and an item

_ANY = "*"  # in a key, any one user, or any item inside this folder
_ABSOLUTE, _RELATIVE = "/", "."
_DIGEST_CHARS = 8  # two names with one digest count as one item, which errs on the safe side
_DEPTH = 16  # a deeper item counts as the folder that holds it
# A tool may expand or unescape these, so a key that holds one could name any item.
_AMBIGUOUS = frozenset("\\%$`~*?[{")


class Place(NamedTuple):
    """A store, or a part of it. An empty `user` is every user, and an empty `item` every item.

    `item` is a path with a digest in place of each name: it holds nobody's text, and a folder's
    is a prefix of its files'.
    """

    store: str
    user: str = ""
    item: str = ""

    def write_keys(self) -> set[Key]:
        """Return the keys under which a write to this place is totalled."""
        users = [self.user, _ANY] if self.user else [""]
        return set(product([self.store], users, [self.item, *(f + _ANY for f in self._folders())]))

    def read_keys(self) -> set[Key]:
        """Return the keys to look up. An overlapping place writes to exactly one of them."""
        items = [*self._folders(), self.item, *(each + _ANY for each in self._inside())]
        return set(product([self.store], ["", self.user or _ANY], items))

    def overlapping_rows(self) -> Q:
        """Return a filter on StoreWrite for the places that overlap this place."""
        rows = Q(store=self.store, user__in=["", self.user]) if self.user else Q(store=self.store)
        inside = (Q(item__startswith=each) for each in self._inside())
        return rows & Q(*inside, item__in=self._folders(), _connector=Q.OR)

    def _folders(self) -> list[str]:
        """Return the items that hold this item, from the whole store down."""
        ends = range(1, len(self.item), _DIGEST_CHARS)
        return ["", *(self.item[:end] for end in ends)] if self.item else []

    def _inside(self) -> list[str]:
        """Return the prefixes of the item's contents. A relative path may be any absolute one."""
        other_root = _RELATIVE if self.item.startswith(_ABSOLUTE) else _ABSOLUTE
        return [self.item, other_root] if self.item else [""]


def places(
    stores: Sequence[str], label: Label, user_id: str, arguments: Mapping[str, Any]
) -> list[Place]:
    """Return the parts of `stores` that a call with this label, user and arguments touches."""
    if not stores:
        return []
    keys = values_at(arguments, label.store_key) if label.store_key else []
    items = {_item(key) for key in keys} if 0 < len(keys) <= limits.STORE_ITEMS_PER_CALL else {""}
    user = user_id if label.per == "user" else ""
    return [Place(store, user, item) for store in stores for item in sorted(items)]


def _item(key: Any) -> str:
    """Normalise a key, so that an item has one spelling. An unclear key means the whole store."""
    if type(key) not in (str, int):
        return ""
    path = unicodedata.normalize("NFKC", str(key)).casefold().strip()
    if not path.isprintable() or _AMBIGUOUS.intersection(path) or ".." in path.split("/"):
        return ""
    # Windows ignores dots and spaces at a name's end, and a number may have zeros before it.
    names = [name for part in path.split("/") if (name := part.rstrip(". "))][:_DEPTH]
    digests = (audit.keyed(name.lstrip("0"))[:_DIGEST_CHARS] for name in names)
    return (_ABSOLUTE if path.startswith("/") else _RELATIVE) + "".join(digests) if names else ""
