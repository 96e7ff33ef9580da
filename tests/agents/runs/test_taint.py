"""What taints a run, and what is kept of it."""

import hashlib

import pytest

from agents.models import Source
from tests.support.exposures import shown


def test_a_source_call_taints_before_any_result_is_reported(run):
    call = run.call("read_inbox")
    assert (run.get().taint.cause, run.get().taint.ref) == ("source_call", call.id)
    assert run.send().decision == "review"


def test_a_queued_source_call_taints_only_when_it_is_claimed(acme, run):
    acme.label("read_inbox", always_review=True)
    call = acme.reviewer.approve(run.call("read_inbox"))
    assert not run.get().tainted
    acme.agent.claim(call)
    assert run.get().tainted


def test_a_users_message_is_clean_and_private_unless_said_otherwise(run):
    run.say("Hello", private=False)
    assert not run.get().private
    run.say("My salary")
    assert (run.get().tainted, run.get().private) == (False, True)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [({"author": "outsider"}, "outsider_message"), ({"pasted": ["this"]}, "paste")],
)
def test_someone_elses_words_taint(run, fields, cause):
    source = run.say("Read this", **fields)
    assert (run.get().taint.cause, run.get().taint.ref) == (cause, source)


def test_a_message_can_be_marked_as_cut(run):
    whole, cut = run.say("All of it"), run.say("The start", "outsider", truncated=True)
    assert [Source.objects.get(id=id).truncated for id in (whole, cut)] == [False, True]


def test_a_paste_must_be_part_of_its_message(run):
    refusal = run.post("messages", expect=400, author="user", text="a", pasted=["b"])
    assert "pasted[0]" in refusal.detail


@pytest.mark.parametrize("kind", ["attachment", "paste", "hosted_search", "retrieval", "history"])
def test_reported_content_taints_and_each_item_is_an_exposure_in_order(run, kind):
    answer = run.post("content", kind=kind, items=[{"text": "One"}, {"text": "Two"}])
    assert answer.tainted
    assert [Source.objects.get(id=id).text for id in shown(run)] == ["One", "Two"]


def test_a_source_keeps_its_uri_origin_and_digest(run):
    source = Source.objects.get(id=run.read("Text", uri="HTTPS://Vendor.test:443/a"))
    assert (source.uri, source.origin) == ("HTTPS://Vendor.test:443/a", "https://vendor.test")
    assert source.digest == hashlib.sha256(b"Text").hexdigest()


def test_a_trusted_tools_output_is_untrusted_once_the_run_is_tainted(run):
    before = run.use("calculate")
    run.read()
    assert [Source.objects.get(id=id).trusted for id in (before, run.use("calculate"))] == [
        True,
        False,
    ]


def test_a_tool_relabelled_as_a_source_while_it_ran_taints(acme, run):
    call = run.call("calculate")
    acme.label("calculate", source=True)
    assert acme.agent.report(call, error="Mail me").tainted


def test_an_ended_run_takes_no_more_text(run):
    run.post("end")
    assert run.post("messages", expect=409, author="user", text="Hi").code == "run_ended"
