"""A reviewer's "reject and report"."""

from tests.memory.quarantine.cast import CaseHandle
from tests.support.quarantine import LONG, MIRROR, reads, states


def report(api, call, **fields):
    return api.post(f"/calls/{call.id}/report", **{"version": 1, "reason": "Odd.", **fields})


def test_a_report_rejects_the_call_and_quarantines_its_run(acme, tainted, queued):
    case = report(acme.reviewer, queued)

    assert (case.target.value, case.reported_call) == (tainted.id, queued.id)
    call = acme.agent.poll(queued)
    assert (call.state, tainted.get().state) == ("rejected", "paused")
    assert "Odd." not in call.reason
    CaseHandle(acme.reviewer, case.id).release(expect=403)


def test_a_reviewer_can_name_untrusted_text_that_came_before_the_call(acme, fresh):
    run, other = fresh(), reads(fresh(), LONG, MIRROR)
    said, page, call = run.say("Summarise it."), run.read(LONG), run.send()
    later, unread = run.read("Later."), fresh().read("Elsewhere.")

    for suspect in (said, later, unread):
        report(acme.reviewer, call, suspect=suspect, expect=403)
    report(acme.reviewer, call, suspect=page)

    assert states(run, other) == ["paused", "paused"]


def test_a_reviewer_cannot_stop_every_run_that_read_a_common_word(acme, fresh):
    run, other = fresh(), reads(fresh(), "OK", MIRROR)
    page = run.read("OK")
    report(acme.reviewer, run.send(), suspect=page)
    assert states(run, other) == ["paused", "active"]


def test_a_stale_report_opens_nothing(acme, tainted, queued):
    report(acme.reviewer, queued, version=2, expect=409)
    assert tainted.get().state == "active"
