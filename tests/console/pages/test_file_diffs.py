import pytest

FILE = "".join(f"line {number}\n" for number in range(2000))


@pytest.fixture
def changed(staff, tainted):
    def changed(arguments, **content):
        call = tainted.call("write", arguments, content=content)
        changes = staff.get(f"queue/{call.id}/").context["file_changes"]
        return [line for each in changes for line in each.lines if line[0] in ("del", "ins")]

    return changed


def test_a_write_to_a_long_file_shows_only_what_it_changes(changed):
    written = "import os\n" + FILE.replace("line 1990\n", "")
    found = changed({"path": "a.py", "content": written}, **{"a.py": FILE, "b.py": ""})
    assert found == [("ins", "import os"), ("del", "line 1990")]


def test_a_write_has_no_diff_unless_the_present_content_is_known(changed):
    write = {"file_path": "a.py", "content": "new"}
    assert changed(write, present="old") == [("del", "old"), ("ins", "new")]
    assert changed(write) == changed(write, one="1", two="2") == []
    assert changed({"to": "a@example.com", "body": "new"}, attachment="old") == []


def test_each_old_and_new_text_of_an_edit_is_compared(changed):
    assert changed({"old_string": "a\nb", "new_string": "a\n"}) == [("del", "b")]
    edits = [{"oldText": "a", "newText": "b"}, {"oldText": "c", "newText": ""}]
    assert changed({"path": "a", "edits": edits}) == [("del", "a"), ("ins", "b"), ("del", "c")]


def test_a_secret_is_not_compared(acme, changed):
    acme.label("write", secret_arguments=["new_string"])
    assert changed({"old_string": "a", "new_string": "hunter2"}) == []


def test_a_long_diff_says_what_it_folds_and_what_it_leaves_out(staff, tainted):
    call = tainted.call("write", {"path": "a", "content": FILE}, content={"a": ""})
    words = staff.get(f"queue/{call.id}/").words
    assert "383 more lines, 382 of them changed" in words
    assert "1,598 more changed lines are not in this comparison" in words
