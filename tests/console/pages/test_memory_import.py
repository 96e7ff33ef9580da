"""Importing from the console."""

from memory.importing import tasks
from memory.models import Import, ImportPart, Record
from tests.support.pages import upload


def test_a_file_with_one_bad_line_stores_nothing_and_says_which(staff):
    text = "text,date\nTea,2025-01-01\nMilk,03/04/2025\n"
    assert "Line 3: 03/04/2025 could have" in upload(staff, text, user="ann", expect=400).words
    assert "Name either a user or" in upload(staff, text, date_order="dmy", expect=400).words
    assert not Import.objects.exists()


def test_importing_for_a_name_that_no_agent_has_used_warns(staff, run):
    assert "User-1 is a new user" in upload(staff, "text\nTea\n", user="User-1").words
    assert "new user" not in upload(staff, "text\nTea\n", user="user-1").words


def test_the_first_records_are_shown_before_any_is_stored(staff):
    rows = "".join(f"<b>Fact {number}</b>,2025-03-14\n" for number in range(12))
    shown = upload(staff, f"text,date\n,2025-01-01\n{rows}", user="ann")
    assert "&lt;b&gt;Fact 9&lt;/b&gt;" in shown.html
    assert "Fact 10" not in shown.words
    assert "Line 2: no text" in shown.words
    assert "To import 12 Left out as they have no text 1" in shown.words
    tasks.carry_on()
    assert not Record.objects.exists()
    for _ in range(2):  # a double click
        staff.post(f"{shown.redirect_chain[0][0]}confirm")
        tasks.carry_on()
    assert Record.objects.count() == 12


def test_an_import_that_waits_can_be_stopped(staff, sign_in):
    shown = upload(staff, "text\nTea\n", user="ann")
    assert "Running 0 of 1" in staff.post(f"{shown.redirect_chain[0][0]}confirm").words
    path = f"{shown.redirect_chain[0][0]}stop"
    sign_in("reviewer").post(path, expect=403)
    assert "every 1s" not in staff.post(path).html
    assert not ImportPart.objects.exists()


def test_the_page_follows_a_real_worker_to_the_end(make_stack, page, tmp_path):
    stack = make_stack(worker=False, env={"PRATIQUE_SWEEP_SECONDS": "3600"})
    tenant = stack.tenant()
    tenant.sign_in(page, "admin")
    path = tmp_path / "old.csv"
    path.write_text("text\n" + "".join(f"Fact number {number}.\n" for number in range(700)))
    page.goto(f"{stack.url}/t/{tenant.slug}/memory/imports/")
    page.get_by_label("File").set_input_files(path)
    page.get_by_label("Into this user's namespace").fill("ann")
    page.get_by_role("button", name="Check the file").click()
    page.get_by_text("Fact number 0.").wait_for()
    page.get_by_role("button", name="Import", exact=True).click()
    page.get_by_text("0 of 700", exact=True).wait_for()
    stack.start_worker()
    page.get_by_text("700 of 700").wait_for(timeout=60_000)
    page.get_by_role("link", name="See the records").click()
    page.get_by_text("Fact number 699.").wait_for()
