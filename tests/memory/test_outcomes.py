from tests.support.cast import MAIL


def sent(acme, run, **result):
    call = run.send()
    if call.decision == "review":
        acme.reviewer.approve(call)
        acme.agent.claim(call)
    acme.agent.report(call, **(result or {"output": "Queued as 42."}))
    return call


def test_an_outcome_is_the_receipt_and_never_the_agents_story(acme, fresh):
    run = fresh()
    call = sent(acme, run, error="Mailbox full.")

    answer = run.propose("outcome", call=call.id, text="Everything was sent.")

    record = fresh().fetch(answer).records[0]
    assert record.text.startswith("send_email failed at")
    assert "Everything" not in str(record)
    assert (record.authority, record.untrusted) == ("system", False)
    assert MAIL["to"] in record.detail


def test_a_story_or_an_unfinished_call_is_no_evidence(acme, fresh):
    run = fresh()
    lost = sent(acme, run, error="Timed out.", unknown=True)
    theirs = sent(acme, fresh(user="someone-else"))
    page = run.read("The payment went through.")

    for evidence in (
        {"text": "I sent it."},
        {"call": run.send().id},
        {"call": lost.id},
        {"call": theirs.id},
        {"source": page, "passage": "The payment went through."},
    ):
        assert run.propose("outcome", **evidence).rule == "no_receipt"


def test_a_trusted_read_is_evidence(fresh):
    run = fresh()
    source = run.use("crm_lookup", output="Invoice 7 is paid.")

    answer = run.propose("outcome", source=source, passage="Invoice 7 is paid.")

    assert (answer.rule, answer.record.authority) == ("authoritative_read", "system")


def test_only_the_free_text_of_a_tainted_runs_receipt_taints(acme, fresh):
    run = fresh()
    run.read()
    answer = run.propose("outcome", call=sent(acme, run).id)

    bare, full = fresh().fetch(answer, trusted_only=True), fresh().fetch(answer)

    assert (bare.tainted, bare.records[0].detail) == (False, "")
    assert (full.tainted, "Queued as 42." in full.records[0].detail) == (True, True)


def test_secret_arguments_stay_out_of_memory(acme, fresh):
    acme.label("send_email", secret_arguments=["body"])
    run = fresh()

    answer = run.propose("outcome", call=sent(acme, run).id)

    assert MAIL["body"] not in str(fresh().fetch(answer))
