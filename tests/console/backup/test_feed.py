def test_a_cursor_from_the_lost_time_is_refused_and_an_earlier_one_goes_on(acme, queued, restore):
    before, lost = acme.agent.get("/events").cursor, []

    def approve():
        acme.reviewer.approve(queued)
        lost.append(acme.agent.get("/events").cursor)

    restore(approve)
    for _ in range(5):  # the new history grows past the lost cursor's place
        acme.agent.run()
    refusal = acme.agent.get("/events", 409, cursor=lost[0])
    assert refusal.code == "cursor_lost"
    for cursor in (before, refusal.cursor):
        [event] = acme.agent.get("/events", cursor=cursor).events
        assert (event.call, event.type) == (queued.id, "call.queued")
