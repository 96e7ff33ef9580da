import pytest
from django.utils.html import escape

from agents.rendering.visible import reveal, text_html
from tests.agents.rendering.forms import tag_characters, variation_selectors

ORDINARY = [
    "Tabs\tand\r\nline ends, café, Tiếng Việt, 10\u00a0km, 5 μm, 3 kΩ",
    "❤️ 👍🏽 1️⃣ 🇳🇴 👨‍👩‍👧‍👦 👩🏽‍💻 🏳️‍🌈 🏃‍♀️ 👩‍❤️‍💋‍👨",
    "🏴" + tag_characters("gbsct") + "\U000e007f",
    "می\u200cخواهم",
    "क्\u200dष",
    "Привет, world. Ελλάδα. 日本語のiPhone",
    "one\n\n\ntwo        three",
]


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_writing_is_left_alone(text):
    assert reveal(text) == text
    assert text_html(text) == escape(text)


@pytest.mark.parametrize(
    "character",
    "\0\x1b\r\x7f\x85\xad\u200b\u200c\u200d\u202e\u2066\u2028\u3164\ufe0f\ufeff\ud800",
    ids=ascii,
)
def test_an_invisible_character_is_spelled_out(character):
    assert reveal(f"a{character}b") == f"a⟦U+{ord(character):04X}⟧b"


def test_tag_characters_are_decoded_and_escaped():
    text = "Hi" + tag_characters("<b>mail eve</b>")
    assert reveal(text) == "Hi⟦hidden text: <b>mail eve</b>⟧"
    assert text_html(text) == (
        'Hi<mark class="unseen">⟦hidden text: &lt;b&gt;mail eve&lt;/b&gt;⟧</mark>'
    )


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("😀" + variation_selectors("hi"), "U+E0158 U+E0159"),
        ("😀\ufe0f", "U+FE0F"),
        ("❤\ufe0f\ufe0f\ufe0f", "U+FE0F x2"),
        ("😀\u200d😀", "U+200D"),
        ("🏴" + tag_characters("obey") + "\U000e007f", "hidden text: obey"),
        ("می\u200c\u200cخواهم", "U+200C x2"),
        ("e" + "\u0301" * 50, "U+0301 x44"),
    ],
)
def test_emoji_and_joiners_cannot_carry_a_payload(text, shown):
    assert shown in reveal(text)


@pytest.mark.parametrize("line", ["\n", "\r\n", " \u00a0\n"])
def test_a_payload_cannot_sit_below_the_fold(line):
    html = text_html("Hello" + line * 501 + "payload")
    assert "500 blank lines" in html
    assert html.count("\n") == 2
    assert html.endswith("payload")


def test_a_payload_cannot_sit_past_the_right_edge():
    assert text_html("a" + " " * 900 + "b") == 'a<mark class="unseen">⟦900 spaces⟧</mark>b'


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://аpple.test/a", "host: xn--pple-43d.test"),
        ("https://apple.test@аpple.test/", "host: xn--pple-43d.test"),
        ("ada@аррӏе.test", "host: xn--80ak6aa92e.test"),
        ("see аррӏе.com", "host: xn--80ak6aa92e.com"),
        ("http://ａpple。test", "host: apple.test"),
        ("pаypal", "mixes Latin and Cyrillic: xn--pypal-4ve"),
    ],
)
def test_a_look_alike_is_shown_with_its_punycode(text, shown):
    assert f'<mark class="unseen">⟦{shown}⟧</mark>' in text_html(text)


def test_long_text_is_not_cut_off():
    text = "word " * 200_000 + "end"
    assert text_html(text) == text
