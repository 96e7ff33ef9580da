"""A time that is shown anywhere can be pasted anywhere, and an Until takes in its whole unit."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from agents import instants
from agents.models import AuditEvent, Source
from memory.models import Case
from tests.memory.cast import PAGE
from tests.memory.quarantine.cast import GROUNDS

FETCHED = datetime(2026, 3, 2, 9, 15, 30, 654321, UTC)


@pytest.fixture
def reader(fresh):
    """A run that fetched the page part of the way through a second."""
    run = fresh()
    Source.objects.filter(id=run.read()).update(created_at=FETCHED)
    return run


@pytest.mark.parametrize(
    ("typed", "first", "seconds"),
    [
        ("2026-03-02", "00:00:00", 86400),
        ("2026-3-2 UTC", "00:00:00", 86400),
        ("2026-03-02T09", "09:00:00", 3600),
        ("2026-03-02 9:15", "09:15:00", 60),
        ("2026-03-02T09:15Z", "09:15:00", 60),
        ("2026-03-02 at 09:15 UTC", "09:15:00", 60),
        (" 2026-03-02\N{NO-BREAK SPACE}09:15:30 utc\n", "09:15:30", 1),
        ("20260302T111530+0200", "09:15:30", 1),
        ("2026-03-02 04:15:30 -05:00", "09:15:30", 1),
        ("2026-03-02T09:15:30.654Z", "09:15:30.654", 0.001),
        ("2026-03-02T09:15:30.654321999Z", "09:15:30.654321", 0.000001),
    ],
)
def test_a_time_stands_for_the_whole_of_its_last_unit(typed, first, seconds):
    period = instants.parse(typed)
    assert period.first == datetime.fromisoformat(f"2026-03-02T{first}Z")
    assert period.last == period.first + timedelta(seconds=seconds, microseconds=-1)


@pytest.mark.parametrize(
    "typed",
    [
        *("03/02/2026", "09:15:30", "5 min ago", "2026-02-30", "2026-03-02 24:00", "2026-11"),
        *("2026-03-02 09:15 CET", "2026-03-02 09:15+02:00 UTC", "2026-03-02 09:15+24:00", 20260302),
    ],
)
def test_a_time_that_would_need_a_guess_is_refused(acme, typed):
    answer = acme.security.post("/quarantines/preview", uri=PAGE, until=typed, expect=400)
    assert instants.EXPECTED in answer.detail


def test_a_window_copied_from_find_sources_covers_its_last_fetch(reader, sign_in):
    staff = sign_in("security")
    listed = staff.get("incidents/sources/", origin="https://vendor.test").words
    [shown] = re.findall(r"2026\S+ \S+ UTC", listed)
    window = f"since={shown}&until={shown}"

    assert PAGE in staff.get(f"incidents/sources/?{window}").words
    staff.post(f"incidents/new/?kind=uri&value={PAGE}&{window}", reason="Poisoned.")

    assert reader.get().state == "paused"


@pytest.mark.parametrize("shown", ["2026-03-02 09:15:30 UTC", "2026-03-02T09:15Z", "2026-03-02"])
def test_the_api_takes_the_same_times(acme, reader, quarantine, shown):
    assert len(acme.security.get("/sources", since=shown, until=shown).sources) == 1
    quarantine(uri=PAGE, since=shown, until=shown)
    assert reader.get().state == "paused"


def test_the_second_before_a_fetch_leaves_it_out(reader, quarantine):
    quarantine(uri=PAGE, until="2026-03-02 09:15:29 UTC")
    assert reader.get().state == "active"


def test_a_time_from_a_runs_timeline_filters_the_audit_log(reader, sign_in):
    staff = sign_in("security")
    shown = re.findall(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", staff.get(f"runs/{reader.id}/").words)
    assert AuditEvent.objects.filter(action="run.tainted").exists()

    assert "run.tainted" in staff.get("audit/", since=min(shown), until=max(shown)).words
    assert "run.tainted" not in staff.get("audit/", until="2026-03-02 09:15:30 UTC").words


def test_a_window_can_be_ended_today(quarantine, sign_in):
    by_api, by_form, today = quarantine(uri=PAGE), quarantine(uri=PAGE), str(timezone.now().date())

    by_api.post("lift", until=today, **GROUNDS)
    sign_in("security").post(f"incidents/{by_form.id}/lift/", until=today, **GROUNDS)

    assert all(case.created_at < case.until < timezone.now() for case in Case.objects.all())
