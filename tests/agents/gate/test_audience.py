"""`Audience` and `Directory` against plain sets of people."""

import random
from functools import reduce

import pytest

from agents.gate.audience import EVERYONE, Audience, Directory, Named, User, stated

PEOPLE = [f"{name}@{domain}" for name in "abcd" for domain in ("in.test", "out.test")]
STRANGERS = ["stranger@in.test", "stranger@out.test", "stranger@far.test"]
EVERYBODY = {*PEOPLE, *STRANGERS}
DOMAINS = ["*@in.test", "*@out.test"]
ANA = User("ana", ("a@in.test",))


class World:
    """Random named audiences, some of them mailing lists, and whom each entry really means."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.means = {each: {each} for each in PEOPLE}
        self.means |= {d: {each for each in EVERYBODY if each.endswith(d[1:])} for d in DOMAINS}
        self.means |= {"unknown": set()}
        named = {}
        for name in (f"team{n}" for n in range(6)):
            named[name] = Named(tuple(self.some()), f"{name}@in.test")
            self.means[name] = self.means[f"{name}@in.test"] = self.people(named[name].members)
        self.means |= {"public": EVERYBODY, "user": {"a@in.test"}}
        self.directory = Directory(named)

    def some(self, most=5, among=None):
        return self.random.sample(among or sorted(self.means), self.random.randint(1, most))

    def people(self, entries):
        return set().union(*(self.means[each] for each in entries))

    def audience(self, *lists):
        each = (stated(self.directory.record(entries, ANA)) for entries in lists)
        return reduce(Audience.narrow, each, EVERYONE)

    def members(self, audience):
        return {each for each in EVERYBODY if self.directory.may_learn(audience, each)}


@pytest.fixture
def worlds():
    return map(World, range(200))


def test_narrowing_gives_the_true_intersection(worlds):
    for world in worlds:
        lists = [world.some(8) for _ in range(world.random.randint(1, 5))]
        assert world.members(world.audience(*lists)) == set.intersection(*map(world.people, lists))


def test_narrowing_by_very_many_lists_is_never_wider_than_the_intersection(worlds):
    for world in worlds:
        shared = world.some(2)
        lists = [shared + world.some(8) for _ in range(40)]
        found = world.members(world.audience(*lists))
        assert found <= set.intersection(*map(world.people, lists))
        assert found >= world.people(shared) or "public" in shared


def test_narrowing_by_the_same_list_again_changes_nothing(worlds):
    for world in worlds:
        lists = [world.some(8) for _ in range(world.random.randint(1, 5))]
        once = world.audience(*lists)
        assert once.narrow(once) == once
        assert world.members(once.narrow(world.audience(lists[0]))) == world.members(once)


def test_a_mailing_list_may_learn_only_what_all_of_its_members_may(worlds):
    for world in worlds:
        audience = world.audience(world.some(8), world.some(8))
        for address in (f"team{n}@in.test" for n in range(6)):
            if world.directory.may_learn(audience, address):
                assert world.means[address] <= world.members(audience)


def test_whoever_is_named_in_an_audience_is_in_it_and_is_no_stranger(worlds):
    named = set()
    for world in worlds:
        audience = world.audience(world.some(8), world.some(8))
        found = {each for each in EVERYBODY if world.directory.names(audience, each)}
        assert found <= world.members(audience)
        named |= found
    assert named == set(PEOPLE)


@pytest.mark.parametrize("differing", ["{}@out.test", "team-{}"])
def test_an_audience_stays_small_over_2000_different_lists(differing):
    audience = EVERYONE
    for n in range(2000):
        audience = audience.narrow(stated(frozenset(["a@in.test", differing.format(n)])))
        assert sum(map(len, audience.stated)) <= 32
    assert Directory({}).may_read(audience, ANA)


def test_an_address_that_later_becomes_a_mailing_list_widens_nothing():
    audience = stated(frozenset(["*@in.test"])).narrow(stated(frozenset(["all@in.test"])))
    later = Directory({"all": Named(("b@out.test",), "all@in.test")})
    assert not later.may_learn(audience, "b@out.test")
    assert not later.may_learn(audience, "all@in.test")


@pytest.mark.parametrize("name", ["*@in.test", "x@y@in.test", "\u212aim@in.test"])
def test_a_users_name_counts_as_an_address_only_if_it_is_one(name):
    assert User(name).entries == {f"user:{name}"}
