"""Audiences: who may learn a text.

An audience is written as a list of entries: addresses, `*@domain`, names of audiences, `public` and
`user`. Names are looked up only when a call is judged, so a change of members applies at once, even
to what runs have already read.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import NamedTuple

from agents.gate.addresses import is_address

PUBLIC, USER = "public", "user"
NAME = re.compile(r"[a-z][a-z0-9_-]{0,63}")
UNNAMED = "#"  # a long list that a report carried is kept once, named by this and its digest
_MOST_LISTS = 16

# A list of entries, in lower case. Once recorded it has `user:NAME` and addresses for `user`.
Entries = frozenset[str]


def is_mailbox(text: str) -> bool:
    """Return whether the text is one address, and cannot be taken for `*@domain`."""
    return is_address(text) and "*" not in text


class User(NamedTuple):
    """A run's user: the name and the addresses that the harness gave."""

    name: str
    addresses: tuple[str, ...] = ()

    @property
    def entries(self) -> Entries:
        own = [each for each in (self.name, *self.addresses) if is_mailbox(each)]
        return frozenset([f"{USER}:{self.name}", *(each.lower() for each in own)])


@dataclass(frozen=True)
class Audience:
    """Those who are in every one of some lists. With no list, that is everyone."""

    stated: frozenset[Entries] = frozenset()  # a call that tells anyone else is outside
    # For private text with no stated audience. These limit only `within_audience`.
    presumed: frozenset[Entries] = frozenset()

    def narrow(self, other: "Audience") -> "Audience":
        """Return those who are in both audiences."""
        if other.stated <= self.stated and other.presumed <= self.presumed:
            return self
        stated, presumed = self.stated | other.stated, self.presumed | other.presumed
        return Audience(_simplified(stated), _simplified(presumed))

    def without(self, entries: Entries) -> "Audience":
        """Return the audience with these entries taken out of every list."""
        both = (self.stated, self.presumed)
        return Audience(*(_simplified(each - entries for each in lists) for lists in both))


def stated(entries: Entries) -> Audience:
    return Audience(stated=_simplified([entries]))


def presumed(entries: Entries) -> Audience:
    return Audience(presumed=frozenset([entries]))


EVERYONE = Audience()
NOBODY = Audience(stated=frozenset([frozenset()]))
UNSTATED = presumed(frozenset())  # of private text that nobody is known to be allowed to read


def _simplified(lists: Iterable[Entries]) -> frozenset[Entries]:
    """Return few lists with the same people in all, so an audience does not grow with its run."""
    limiting = {each for each in lists if PUBLIC not in each}
    kept = {each for each in limiting if any(map(is_name, each))}
    if plain := limiting - kept:
        kept.add(reduce(_common, plain))
    kept = {each for each in kept if not any(other < each for other in kept)}
    # This can leave out someone whom the lists name in different ways, which is the safe side.
    return frozenset(kept if len(kept) <= _MOST_LISTS else [reduce(_common, kept)])


def _common(one: Entries, other: Entries) -> Entries:
    return frozenset(each for each in one | other if _has(one, each) and _has(other, each))


def _has(entries: Entries, entry: str) -> bool:
    return entry in entries or _domain_of(entry) in entries


def _domain_of(entry: str) -> str:
    return f"*@{entry.rpartition('@')[2]}" if "@" in entry and ":" not in entry else ""


def is_name(entry: str) -> bool:
    return "@" not in entry and ":" not in entry and entry not in (PUBLIC, USER)


class Named(NamedTuple):
    """An audience that an admin has named. To send to its `address` is to send to its members."""

    members: tuple[str, ...]
    address: str = ""


class Directory:
    """A tenant's named audiences at one moment. It remembers its answers, so keep and reuse it.

    `unnamed` returns the entries behind any other name, such as a long list that a result carried.
    """

    def __init__(
        self,
        named: Mapping[str, Named],
        unnamed: Callable[[str], Iterable[str]] = lambda _: (),
    ) -> None:
        self.named, self._unnamed = named, unnamed
        self._lists = {each.address: name for name, each in named.items() if each.address}
        self._members_of = lru_cache(256)(self._find_members)
        self._includes = lru_cache(4096)(self._test)

    def record(self, entries: Iterable[str], user: User) -> Entries:
        """Return a list as it is kept.

        `user` becomes this user, so that it never means another. A mailing list becomes its name,
        so that an address in a kept list is always one person, and lists can be intersected.
        """
        given = frozenset(self._lists.get(each, each) for each in entries)
        means_user = any(USER in self._members(each) for each in given)
        return given - {USER} | user.entries if means_user else given

    def may_learn(self, audience: Audience, told: str) -> bool:
        """Return whether all whom the entry `told` stands for are in the audience."""
        return all(self._includes(each, told) for each in audience.stated)

    def may_read(self, audience: Audience, user: User) -> bool:
        """Return whether the user is in the audience, by name or by any address."""
        return all(
            any(self._includes(each, entry) for entry in user.entries) for each in audience.stated
        )

    def names(self, audience: Audience, told: str) -> bool:
        """Return whether `told` meets `within_audience`: all are in it, and listed one by one."""
        lists, people = audience.stated | audience.presumed, self._reached(told)
        unlisted = people.difference(*(self._members(entry) for each in lists for entry in each))
        vague = any(each == PUBLIC or each.startswith("*@") for each in people)
        return bool(people) and not (unlisted or vague) and self.may_learn(Audience(lists), told)

    def _members(self, entry: str) -> Entries:
        """Return whom an entry of a kept list stands for."""
        return self._members_of(entry) if is_name(entry) else frozenset([entry])

    def _reached(self, told: str) -> Entries:
        """Return whom a recipient stands for: itself, or the members of its mailing list."""
        return self._members(self._lists.get(told, told))

    def _find_members(self, entry: str) -> Entries:
        """Return whom a name stands for, with every name and mailing list in it replaced."""
        found, waiting, opened = set(), [entry], set()
        while waiting:
            name = self._lists.get(each := waiting.pop(), each)
            if not is_name(name):
                found.add(name)
            elif name not in opened:
                opened.add(name)
                waiting += self.named[name].members if name in self.named else self._unnamed(name)
        return frozenset(found)

    def _test(self, entries: Entries, told: str) -> bool:
        parts, people = [self._members(each) for each in entries], self._reached(told)
        if not people:  # an audience that is gone or empty: nobody can say whom it reaches
            people = frozenset([PUBLIC])
        return all(
            any(PUBLIC in part or _domain_of(each) in part for part in parts)
            for each in people.difference(*parts)
        )


_ANONYMOUS, _EMPTY = User(""), Directory({})


@dataclass(frozen=True)
class People:
    """What the gate knows of the people round a run."""

    user: User = _ANONYMOUS
    directory: Directory = _EMPTY
    attended: bool = True  # the user reads the run's answers

    def audience(self, written: Iterable[str] | None) -> Audience:
        """Return the audience that a label or a report states. None states none."""
        return EVERYONE if written is None else stated(self.directory.record(written, self.user))

    def may_be_told(self, audience: Audience, told: str) -> bool:
        """Return whether a recipient is in the audience. The user's name stands for the person."""
        if told == f"{USER}:{self.user.name}":
            return self.directory.may_read(audience, self.user)
        return self.directory.may_learn(audience, told)

    def may_be_shown(self, audience: Audience) -> bool:
        """Return whether the run's model may be shown such text: it can repeat it to its user."""
        return not self.attended or self.directory.may_read(audience, self.user)
