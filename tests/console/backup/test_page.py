from console.backup.replaying import replay


def test_everyone_in_the_tenant_sees_the_banner(restore, sign_in, rival):
    restore()
    reviewer = sign_in("reviewer")
    assert "Dispatch is held" in reviewer.get("queue/").words
    assert "Dispatch is held" not in sign_in("admin", cast=rival).get("queue/").words
    reviewer.get("restore/", expect=403)
    sign_in("security").post("restore/", reason="Looked.", expect=403)


def test_an_admin_answers_for_each_call_and_lifts_the_hold(acme, tainted, restore, sign_in):
    sent, *others = (tainted.send(subject=str(number)) for number in range(3))
    restore()
    admin = sign_in("admin")
    words = admin.get("restore/").words
    assert "may have been approved and sent since" in words
    assert "Not replayed" in words
    assert sent.id in words
    assert "may have been sent since" in admin.get(f"queue/{sent.id}/").words
    assert "Undecided: 3" in admin.post("restore/", reason="Looked.", expect=409).words

    admin.post("restore/decide", call=sent.id, sent="yes")
    admin.post("restore/decide", call="rest", sent="no")
    words = admin.post("restore/", reason="Read the mail server's log.").words
    assert "back in the review queue: 2" in words
    assert "Dispatch is held" not in words
    states = [acme.agent.poll(call).state for call in (sent, *others)]
    assert states == ["unknown", "queued", "queued"]


def test_what_was_not_applied_is_listed(acme, restore, sign_in):
    log = restore(lambda: acme.label("send_email", when_tainted="block"))
    replay(actor=acme.operator, lines=log)
    admin = sign_in("admin")
    assert "1 not applied" in admin.get("restore/").words
    assert "Do it again" in admin.get("restore/changes/").words


def test_a_tenant_that_was_never_restored_has_nothing_to_lift(sign_in):
    admin = sign_in("admin")
    assert "has not been restored" in admin.get("restore/").words
    admin.post("restore/", reason="x", expect=409)
