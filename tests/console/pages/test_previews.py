import pytest


@pytest.mark.parametrize(
    ("found", "words"),
    [
        (None, "has not yet shown what this call would act on"),
        ({"outcome": "absent"}, "It does not exist yet."),
        ({"outcome": "shown", "text": "<b>Old line</b>"}, "What it acts on <b>Old line</b>"),
    ],
)
def test_the_card_and_the_users_page_show_the_preview(acme, staff, client, tainted, found, words):
    acme.agent.post("/tools", tools=[{"name": "read_inbox"}])
    acme.label("write", source=False, preview="read_inbox", approver="either")
    call = tainted.call("write", {"path": "/a", "content": "New line"}, content={"runs on": "x"})
    if found:
        acme.agent.act("preview", call, version=call.version, **found)
    card = staff.get(f"queue/{call.id}/")
    assert words in card.words
    assert ("What it changes" in card.words) == ("text" in (found or {}))
    link = acme.app.act("link", call, user="user-1").url
    assert ("Old line" if "Old" in words else words) in client.get(link).text
