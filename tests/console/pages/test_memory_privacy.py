"""Which staff read a user's own memories."""

from tests.memory.cast import id_of


def test_what_a_users_own_conversation_stored_is_for_security_staff(sign_in, user, fresh):
    run = fresh()
    note = id_of(run.note("My diagnosis is asthma."))
    run.send()
    summary = id_of(fresh().summarise("The user has asthma.", note))
    beside = id_of(fresh().note("The clinic opens at nine.", uri="https://clinic.test/"))
    reviewer, security = sign_in("reviewer", "admin"), sign_in("security")

    for path in ("memory/", "memory/log/", f"memory/records/{beside}/"):
        assert "asthma" not in reviewer.get(path).html
    assert note not in reviewer.get("memory/", q="asthma").html
    assert note not in reviewer.get("memory/", q="asthma", user="user-1").html
    for id in (note, summary):
        reviewer.get(f"memory/records/{id}/", 403)
        assert "asthma" in security.get(f"memory/records/{id}/").words
