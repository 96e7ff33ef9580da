from memory import tasks
from memory.models import Cover
from memory.quarantine import work


def test_a_case_that_fails_does_not_hold_up_the_next(fresh, quarantine, monkeypatch):
    broken, _ = (quarantine(run=fresh().id) for _ in range(2))
    untraced = Cover.objects.filter(expanded=False).values_list("case", flat=True)
    assert untraced.count() == 2
    advance = work.advance

    def faulty(case, *, seconds):
        if case.id == broken.id:
            raise RuntimeError
        return advance(case, seconds=seconds)

    monkeypatch.setattr(work, "advance", faulty)
    tasks.propagate()
    assert list(untraced) == [broken.id]
