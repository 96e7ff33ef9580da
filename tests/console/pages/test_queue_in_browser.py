from playwright.sync_api import expect

from agents.models import Member
from agents.rendering import images
from tests.support.events import EVENT, queue_event
from tests.support.pages import refresh, upload
from tests.support.rendering import own_server_only


def test_the_queue_is_worked_from_the_keyboard_alone(browse, acme, tainted):
    calls = [tainted.send(to=f"{name}@example.com") for name in ("ann", "bob", "cy", "di")]
    page = browse("queue/")

    def press(*keys):
        for key in keys[:-1]:
            page.keyboard.press(key)
        with page.expect_navigation():
            page.keyboard.press(keys[-1])

    press("j", "j", "j", "k", "Enter")
    expect(page.locator(".destination")).to_have_text("bob@example.com")
    press("a", "Enter")
    expect(page.locator(".destination")).to_have_text("cy@example.com")
    press("k")
    expect(page.locator(".destination")).to_have_text("ann@example.com")
    press("r", *"jake", "Enter")
    press("q")
    press("j", "x", "r", "Enter")
    states = [acme.agent.poll(call) for call in calls]
    assert [each.state for each in states] == ["rejected", "approved", "rejected", "queued"]
    assert states[0].reason.endswith("jake")


def test_the_list_and_count_are_live_but_never_drop_a_tick(browse, tainted):
    page = browse("queue/")
    tainted.send()
    expect(page.locator("[data-row]")).to_have_count(1, timeout=20_000)
    expect(page.locator("#count-queue")).to_have_text("1")
    page.check("[name=call]")
    tainted.send()
    with page.expect_response("**/queue/"):
        refresh(page)
    expect(page.locator("#count-queue")).to_have_text("2")
    expect(page.locator("[name=call]:checked")).to_have_count(1)


def test_an_open_card_learns_of_a_decision_and_then_of_the_effect(browse, acme, tainted):
    call = tainted.send()
    page = browse(f"queue/{call.id}/")
    acme.reviewer.approve(call)
    refresh(page)
    page.get_by_text("Look at it again").click()
    expect(page.locator(".lead")).to_contain_text("Approved, waiting for the agent")
    acme.agent.claim(call)
    acme.agent.post(f"/calls/{call.id}/result", output="sent")
    expect(page.locator(".lead .solid")).to_have_text("Done", timeout=20_000)


def test_an_edit_is_previewed_and_changes_only_what_was_touched(browse, acme, tainted):
    call = queue_event(acme, tainted)
    page = browse(f"queue/{call.id}/edit/")
    page.fill("[name='arg.minutes']", "45")
    expect(page.locator("#changes ins")).to_have_text(["45"])
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert acme.agent.poll(call).state == "queued"
    page.get_by_role("button", name="Add to guests").first.click()
    page.fill("[name='arg.guests.2.email']", "c@example.com")
    page.get_by_role("button", name="Approve with these changes").click()
    expect(page.get_by_role("status")).to_contain_text("Approved book with your changes")
    guests = [*EVENT["guests"], {"email": "c@example.com"}]
    assert acme.agent.claim(call).arguments == {**EVENT, "minutes": 45, "guests": guests}


def test_no_page_is_wider_than_a_phone(browse, page, tainted):
    call = tainted.send(to="a" * 200 + "@example.com", **{"k" * 200: "b" * 500})
    page.set_viewport_size({"width": 360, "height": 700})
    for path in ("queue/?risk=critical", f"queue/{call.id}/", f"queue/{call.id}/edit/"):
        assert browse(path).evaluate("document.documentElement.scrollWidth") == 360, path


def test_a_refused_image_is_explained_in_place(browse, tainted, listener):
    page = browse(f"queue/{tainted.send(body=f'![a]({listener.url}/a.png)').id}/")
    page.get_by_role("button", name="Load image").click()
    expect(page.locator(".loaded")).to_contain_text("loopback")
    assert listener.requests == []


def test_a_loaded_image_appears_in_place_and_fits(browse, page, tainted, listener, monkeypatch):
    listener.reply(body=page.screenshot())
    monkeypatch.setitem(images.load_image.__kwdefaults__, "rule", own_server_only)
    page.set_viewport_size({"width": 360, "height": 700})
    browse(f"queue/{tainted.send(body=f'![a]({listener.url}/a.png)').id}/")
    assert listener.requests == []
    page.get_by_role("button", name="Load image").click()
    expect(page.locator("img.loaded")).to_have_js_property("naturalWidth", 1280)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert "not loaded" not in page.locator("section:has(img.loaded)").inner_text()
    assert [request.path for request in listener.requests] == ["/a.png"]


def test_a_poll_does_not_take_a_button_from_under_the_pointer(browse, staff):
    batch = upload(staff, "text\nTea\n", user="ann").context["batch"]
    staff.post(f"memory/imports/{batch.id}/confirm")
    page = browse(f"memory/imports/{batch.id}/")
    page.hover("#stop")
    page.mouse.down()
    for _ in range(2):  # by the second answer, the first has been acted on
        page.wait_for_event("response", lambda response: response.url == page.url)
    page.mouse.up()
    expect(page.locator("#progress h2")).to_have_text("Stopped", timeout=20_000)


def test_a_long_name_does_not_crowd_out_the_tenants(browse, staff):
    Member.objects.filter(id=staff.actor.id).update(name="Samantha Featherstonehaugh")
    tenant = browse("queue/").locator(".menu summary strong")
    assert tenant.evaluate("each => each.scrollWidth <= each.clientWidth")
