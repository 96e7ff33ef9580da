"""Letting a quarantined address be fetched again."""

from django.utils import timezone

from agents.models import AuditEvent
from tests.memory.cast import PAGE
from tests.memory.quarantine.cast import GROUNDS
from tests.support.quarantine import LONG, MIRROR, reads, states

CLEAN = "Invoices are due within thirty days of the date of delivery."


def now():
    return timezone.now().isoformat()


def test_a_mended_page_can_be_read_again_and_its_poison_stays_out(fresh, quarantine, status):
    fresh().read(CLEAN, PAGE)
    poison = fresh().note(LONG)
    case = quarantine(uri=PAGE).traced()
    case.confirm()
    mended = now()
    assert states(reads(fresh(), CLEAN, PAGE)) == ["paused"]

    answer = case.post("lift", until=mended, **GROUNDS)

    assert (answer.state, answer.rulings[-1].action) == ("confirmed", "lifted")
    assert AuditEvent.objects.get(action="quarantine.lifted").detail["until"] == mended
    assert states(reads(fresh(), CLEAN, PAGE), reads(fresh(), "News.", PAGE)) == ["active"] * 2
    assert states(reads(fresh(), LONG, PAGE), reads(fresh(), LONG, MIRROR)) == ["paused"] * 2
    assert status(poison) == ["needs_revalidation"]


def test_it_takes_two_people_where_a_release_does(acme, fresh, quarantine):
    case = quarantine(origin="https://vendor.test", second_person=True)

    assert case.post("lift", until=now(), **GROUNDS).until is None
    assert case.post("lift", until=now(), **GROUNDS, expect=409).code == "same_person"
    assert states(reads(fresh(), "Hello.", PAGE)) == ["paused"]

    assert case.post("lift", by=acme.key("security", "second"), until=now(), **GROUNDS).until
    assert states(reads(fresh(), "Hello.", PAGE)) == ["active"]


def test_only_security_staff_end_a_window_and_only_inside_it(acme, fresh, quarantine):
    case, other = (
        quarantine(uri=PAGE, since="2020-01-01"),
        quarantine(record=fresh().look_up(CLEAN)),
    )

    case.post("lift", by=acme.admin, until=now(), **GROUNDS, expect=403)
    for outside in ("2019-01-01", "2200-01-01"):
        case.post("lift", until=outside, **GROUNDS, expect=400)
    assert other.post("lift", until=now(), **GROUNDS, expect=409).code == "no_window"


def test_a_window_that_ends_on_a_date_takes_in_that_day(fresh, quarantine):
    run = reads(fresh(), LONG, PAGE)
    quarantine(uri=PAGE, until=str(timezone.now().date()))
    assert states(run) == ["paused"]
