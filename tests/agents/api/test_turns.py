from datetime import timedelta

from django.utils import timezone

from agents.models import Call, Run, Source
from tests.support.cast import MAIL


def report(kind, text, **more):
    return {"kind": kind, "text": text, "marks": [text], "unless": [text], **more}


def find_run(acme, request, **thread):
    thread = {"user": "user-1", "request": request, **thread}
    return (acme.agent.post("/turns", thread=thread).run or {}).get("id")


def mark(acme, run, *keys):
    acme.agent.post(f"/runs/{run}/marks", set=[{"key": key} for key in keys])


def test_a_turn_records_each_text_once_and_answers_with_tools_and_marks(run):
    reports = [report("user", "Hi."), report("retrieval", "A page.")]
    for _ in range(2):
        turn = run.post("turn", reports=reports, set=[{"key": "a", "value": "b"}], find=["a"])
    assert sorted(Source.objects.values_list("kind", flat=True)) == ["retrieval", "user_message"]
    assert (turn.marks, turn.run["tainted"]) == ({"a": "b"}, True)
    assert {"name": "send_email", "mode": "review"} in turn.tools


def test_a_refused_turn_records_and_marks_nothing_and_taints(run):
    reports = [report("user", "Hi."), report("paste", "a") | {"text": "a" * 1_000_001}]
    run.post("turn", reports=reports, set=[{"key": "a"}], expect=413)
    assert run.get().tainted
    assert not Source.objects.exists()
    assert run.post("turn", find=["a", "Hi."]).marks == {}


def test_a_result_finds_its_call_by_a_mark_of_the_decision_and_a_second_one_taints(run):
    calls = [{"tool": "send_email", "arguments": MAIL}]
    run.post("calls/batch", calls=calls, set=[{"key": "c", "call": 1}], expect=400)
    run.post("calls/batch", calls=calls, set=[{"key": "c", "call": 0}])
    turn = run.post("turn", reports=[report("history", "Sent.", call="c")], find=["c"])
    assert (turn.calls[0]["state"], turn.run["tainted"]) == ("succeeded", False)
    assert run.post("turn", reports=[report("history", "Other.", call="c")]).run["tainted"]


def test_a_refused_definition_costs_no_other(run):
    turn = run.post("turn", tools=[{"name": "no good"}, {"name": "good"}])
    assert list(turn.unregistered) == ["no good"]
    assert {"name": "good", "mode": "direct"} in turn.tools


def test_each_request_takes_its_own_head_and_a_doubtful_fork_continues_the_tainted_run(acme):
    runs = [find_run(acme, "first") for _ in range(2)]
    for run in runs:
        mark(acme, run, "head")
    acme.agent.post(f"/runs/{runs[0]}/turn", reports=[report("paste", "A page.")])
    taken = [find_run(acme, request, follows=["head"]) for request in ("a", "b", "a")]
    assert taken == [runs[1], runs[0], runs[1]]
    assert Run.objects.get(id=find_run(acme, "c", follows=["head"])).continues_id == runs[0]


def test_marks_lead_to_no_run_of_another_user_or_agent(acme):
    mark(acme, find_run(acme, "first"), "head")
    assert find_run(acme, "a", follows=["head"], user="user-2") is None
    thread = {"user": "user-1", "request": "a", "follows": ["head"]}
    assert acme.key("agent", "other").post("/turns", thread=thread).run is None


def test_a_first_request_is_a_repeat_only_until_its_reviewed_call_has_long_ended(acme, run):
    run.read()
    calls = [{"tool": "send_email", "arguments": MAIL}]
    [call] = run.post("calls/batch", calls=calls, set=[{"key": "c", "call": 0}]).calls
    acme.reviewer.post(f"/calls/{call['id']}/review", verdict="reject", version=1)
    assert find_run(acme, "first", calls=["c"]) == run.id
    Call.objects.update(finished_at=timezone.now() - timedelta(hours=1))
    assert find_run(acme, "first", calls=["c"]) != run.id


def test_a_strangers_equal_request_is_no_repeat_and_a_quote_continues_its_run(acme, run):
    run.read()
    calls = [{"tool": "send_email", "arguments": MAIL}]
    run.post("calls/batch", calls=calls, set=[{"key": "c", "call": 0}, {"key": "q"}])
    stranger = Run.objects.get(id=find_run(acme, "first", calls=["c"], anonymous=True))
    assert (stranger.continues_id, stranger.tainted) == (None, False)
    quoting = Run.objects.get(id=find_run(acme, "second", quotes=["other", "q"]))
    assert (quoting.continues_id, quoting.tainted) == (run.id, True)
