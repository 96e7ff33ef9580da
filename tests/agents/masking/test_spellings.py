import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from agents.masking.spellings import DOT, Secrets

SECRET = 'p@ss "w/ö\\rd" <&>+\'🙂%41\n9'
ENCODINGS = {
    "as it is": lambda text: text,
    "JSON": lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    "ASCII JSON": lambda text: json.dumps(text)[1:-1],
    "PHP's JSON": lambda text: json.dumps(text)[1:-1].replace("/", "\\/"),
    "Go's JSON": lambda text: json.dumps(text)[1:-1].replace("<", "\\u003c"),
    "repr": lambda text: repr(text)[1:-1],
    "URL": quote,
    "form": quote_plus,
    "HTML": html.escape,
}


@pytest.mark.parametrize("outer", ["as it is", "ASCII JSON", "URL"])
def test_a_secret_is_masked_in_each_encoding_and_nothing_else_is(outer):
    for name, encode in ENCODINGS.items():
        spelled = ENCODINGS[outer](encode(SECRET))
        masked = Secrets([SECRET])(f"a%20\\n {spelled}, &amp; b")
        assert masked == f"a%20\\n {DOT * len(spelled)}, &amp; b", name


@pytest.mark.parametrize("user", ["", "a:", "an:", "ann:"])
def test_a_password_is_masked_in_a_basic_header(user):
    header = base64.b64encode(f"{user}correct-horse-battery".encode()).decode()
    assert DOT * 24 in Secrets(["correct-horse-battery"])(f"Basic {header}")


@pytest.mark.parametrize(
    ("secret", "text", "masked"),
    [
        ("Bearer abcdef123456", "Bearer token ABCDEF123456", "Bearer token ••••••••••••"),
        ("123", "CVV 123 of order 91234", "CVV ••• of order 91234"),
        (" key1\n", "Bad key1.", "Bad ••••."),
        ("", "Nothing", "Nothing"),
        ("4321", {"pin": 4321, "ok": True, "4321": 7}, {"pin": "••••", "ok": True, "••••": 7}),
    ],
)
def test_parts_and_short_secrets(secret, text, masked):
    assert Secrets([secret])(text) == masked


PIECES = st.sampled_from(["\\", "%", "&", "u00e9", "41", "c3", "amp;", "#x;", "\\ud83d", "N", "x"])
TEXT = st.lists(PIECES | st.text(st.characters(codec="utf-8"), max_size=3)).map("".join)


@settings(max_examples=100)
@given(secret=TEXT, around=TEXT, encoding=st.sampled_from(sorted(ENCODINGS.keys() - {"repr"})))
def test_any_secret_is_masked_and_the_text_keeps_its_length(secret, around, encoding):
    assume(len(secret := secret.strip()) >= 4)
    spelled = ENCODINGS[encoding](secret)
    masked = Secrets([secret])(text := f"{spelled}, {around}")
    assert masked.startswith(DOT * len(spelled))
    assert len(masked) == len(text)


def test_a_text_that_would_take_too_long_to_search_is_masked_whole():
    secrets = Secrets(f"secret-{number}" for number in range(5000))
    assert secrets("Saved 5000 values.") == "Saved 5000 values."
    assert set(secrets("Saved. " * 100_000)) == {"•"}
