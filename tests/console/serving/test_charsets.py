import pytest


@pytest.mark.parametrize("charset", ["unicode_escape", "utf-16", "hex"])
def test_a_query_is_read_as_utf_8_whatever_charset_is_named(stack, charset):
    headers = {"Content-Type": f"text/plain; charset={charset}"}

    answer = stack.tenant().api().get(r"/calls?tool=\ud800", headers=headers)

    assert (answer.status_code, answer.json()["calls"]) == (200, [])
