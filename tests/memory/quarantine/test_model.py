"""The upward walk and the propagation, against a plain model, on seeded random graphs."""

import random
from contextlib import suppress

import pytest

from agents.errors import Conflict
from agents.models import Exposure, Run, Source
from memory import namespaces
from memory.eligibility.quarantines import Quarantines
from memory.models import Citation, Record
from memory.quarantine import cases, ending, propagation, revalidation
from memory.quarantine.preview import preview
from memory.quarantine.targets import Target
from tests.memory.quarantine.cast import GROUNDS


class World:
    """`parents` maps each source and record, oldest first, to all it cites or follows."""

    def __init__(self, acme, dice):
        runs = [Run.objects.get(id=acme.agent.run().id) for _ in range(8)]
        self.parents, self.cites, self.seen = {}, {}, {run.id: [] for run in runs}
        own = {"tenant_id": acme.tenant.id}
        namespace = namespaces.of_user(runs[0].user)
        for n in range(70):
            run, known = dice.choice(runs), list(self.parents)
            seen, roll = self.seen[run.id], dice.random()
            if roll < 0.25 or not known:
                text = {"text": str(n), "digest": str(n), "trusted": False, "private": False}
                ref = Source.objects.create(run=run, **text, **own).id
                self.parents[ref] = set()
            elif roll < 0.4:
                ref = dice.choice(known)
            else:
                cites, follows = {*dice.choices(known, k=dice.randrange(3))}, dice.random() < 0.6
                record = Record.objects.create(
                    namespace=namespace,
                    run=run,
                    log=run.log,
                    position=len(seen),
                    follows_seen=follows,
                    taints=False,
                    observed_at=run.created_at,
                    **own,
                )
                Citation.objects.bulk_create(Citation(record=record, ref=ref) for ref in cites)
                self.cites[record.id] = cites
                self.parents[record.id] = cites | set(seen if follows else ())
                continue
            if ref not in seen:
                seen.append(ref)
                Exposure.objects.create(run=run, ref=ref, log=run.log, position=len(seen))
                Run.objects.filter(id=run.id).update(position=len(seen))

    def below(self, root, edges):
        found = {root}
        for ref, parents in edges.items():
            if parents & found:
                found.add(ref)
        return found


@pytest.mark.parametrize("seed", range(8))
def test_at_every_step_just_what_the_model_says_is_out_of_use(acme, seed, monkeypatch):
    dice = random.Random(seed)
    monkeypatch.setattr(propagation, "COVERS_PER_STEP", dice.choice([1, 4, 100]))
    monkeypatch.setattr(propagation, "LEVELS_PER_STEP", dice.choice([1, 3]))
    world, actor = World(acme, dice), acme.security.actor
    roots, covered, exposed = {}, {}, set()

    def open_one():
        root = dice.choice(list(world.parents)[:30])
        target = Target("record" if root in world.cites else "source", root)
        reach = preview(actor=actor, target=target)
        case = cases.open_case(actor=actor, target=target, reason="Why")
        roots[case], covered[case] = root, world.below(root, world.parents)
        runs = {run for run, seen in world.seen.items() if covered[case] & set(seen)}
        assert (reach.sources + reach.records, reach.runs) == (len(covered[case]), len(runs))
        exposed.update(runs)

    def step(case):
        propagation.step(case)

    def finish(case):
        while propagation.step(case):
            check()

    def release(case):
        ending.release(actor=actor, case=case, **GROUNDS)
        del roots[case], covered[case]

    def revalidate_all(case):
        with suppress(Conflict):
            revalidation.revalidate(actor=actor, case=case, records=None, **GROUNDS)
            covered[case] = world.below(roots[case], world.cites)

    def revalidate_some(case):
        chosen = set(dice.choices(sorted(covered[case]), k=2))
        left = covered[case] - chosen
        allowed = cases.propagated(case) and roots[case] not in chosen
        if allowed and not any(world.cites[ref] & left for ref in chosen):
            revalidation.revalidate(actor=actor, case=case, records=list(chosen), **GROUNDS)
            covered[case] = left
        else:
            with pytest.raises(Conflict):
                revalidation.revalidate(actor=actor, case=case, records=list(chosen), **GROUNDS)

    def check():
        expected = {ref: "needs_revalidation" for refs in covered.values() for ref in refs}
        expected |= dict.fromkeys(roots.values(), "quarantined")
        now = Quarantines.of(actor.tenant_id)
        assert now.blocked(list(world.parents)) == expected
        one = dice.choice(list(world.parents))
        assert now.blocked([one]).get(one) == expected.get(one)
        paused = set(Run.objects.exclude(paused_at=None).values_list("id", flat=True))
        traced = {ref for case in covered if cases.propagated(case) for ref in covered[case]}
        assert {run for run, seen in world.seen.items() if traced & set(seen)} <= paused <= exposed

    moves = [step, step, finish, release, revalidate_all, revalidate_some, revalidate_some]
    for _ in range(40):
        if len(roots) < dice.randint(1, 3):
            open_one()
        else:
            dice.choice(moves)(dice.choice(list(roots)))
        check()
