"""What must hold of the renderer, the quotation finder and the passage finder on any text."""

import re
import unicodedata
from urllib.parse import urlsplit

from hypothesis import given, settings
from hypothesis import strategies as st

from agents.rendering.markdown import render
from memory.rules import passages, quotation
from memory.rules.passages import fold
from tests.support.rendering import PERMISSIVE, PIECES, Page, assert_inert

thorough = settings(max_examples=150)
WORD = "qzq"  # in no piece, and special to nothing


def mix(pieces, most=20):
    any_character = st.characters(exclude_characters=WORD)
    return st.lists(st.one_of(*[st.sampled_from(pieces)] * 3, any_character), max_size=most).map(
        "".join
    )


markdown = mix(
    [*PIECES, "\ud800", "[a](http://h", "https://\u0430.test", "@", '"t")', "#", "===", "~~", "_"]
)
message = mix(
    [*"\"'`>\n 1a\u201c\u201d\u00ab\u00bb\u2019", "```", "~~~", "<q>", "</q>", "fwd:", "\r\n"]
)
prose = mix(
    [
        *"ab .!\n\t\u3002\u00e9\u0301\u0323\u00a0\ufb01\ufdfa\u00a8\uac00\u1100\u1161\uff9e\u0f73",
        *("Mr. ", "\r\n", "\n\n", "<p>", " However, ", "e\u0301"),
    ]
)


@thorough
@given(markdown)
def test_no_text_fetches_here_or_in_a_permissive_renderer(source):
    rendered = render(source)
    assert_inert(rendered.html)
    assert_inert(PERMISSIVE.render(rendered.markdown))
    (rendered.html + rendered.markdown).encode()  # no lone surrogate is left to break a page


@thorough
@given(markdown, markdown)
def test_no_markup_hides_a_word(before, after):
    rendered = render(f"{before} {WORD} {after}")
    assert WORD in Page(rendered.html).text
    assert WORD in rendered.markdown


@thorough
@given(markdown, markdown)
def test_a_live_link_shows_its_host_in_ascii(label, rest):
    page = Page(render(f"[{label}](http://h{rest})").html)
    for href in (attributes["href"] for tag, attributes in page.tags if tag == "a"):
        assert href.isascii()
        assert href.removeprefix("mailto:") in page.text
        assert "@" not in urlsplit(href).netloc


@thorough
@given(message, st.data())
def test_a_message_is_cut_into_parts_that_leave_out_nothing_marked(text, data):
    spans = st.tuples(*[st.integers(0, len(text))] * 2).map(sorted).map(tuple)
    marked, (start, stop) = data.draw(st.lists(spans, max_size=3)), data.draw(spans)
    quoted = quotation.quoted_spans(text, marked)
    parts = quotation.split((start, stop), quoted)
    assert [(at, is_quoted) for part, is_quoted in parts for at in range(*part)] == [
        (at, any(low <= at < high for low, high in quoted)) for at in range(start, stop)
    ]
    assert set(marked) <= set(quoted)


# What the user writes round someone else's text, and what in that text would rightly end it.
QUOTING = [
    ("See this:\n> {}\n", "\n"),
    ("See this:\n```\n{}\n```", "`"),
    ("See this:\n~~~\n{}\n~~~", "~"),
    ("It says \u00ab{}\u00bb.", "\u00bb"),
    ('It says "{}".', '"\u201d'),
    ("<blockquote>{}</blockquote>", ""),
    ("FYI\n---------- Forwarded message ----------\n{}", ""),
]


@thorough
@given(st.sampled_from(QUOTING), message, message)
def test_nothing_inside_a_quotation_gets_out_of_it(quoting, before, after):
    frame, closers = quoting
    text = frame.format("".join(c for c in f"{before} {WORD} {after}" if c not in closers))
    place = re.search(WORD, text).span()
    assert list(quotation.split(place, quotation.quoted_spans(text))) == [(place, True)]


@thorough
@given(prose, prose, prose, st.sampled_from(["NFC", "NFD", "NFKC", "NFKD"]))
def test_a_passage_is_found_however_it_is_spaced_or_normalised(before, middle, after, form):
    passage = f"{WORD}{middle}{WORD}"
    text, asked = before + passage + after, "\n".join(unicodedata.normalize(form, passage).split())
    start, end = passages.find(asked, text)[0]
    assert start == len(before)
    assert end >= len(before + passage)
    assert fold(text[start:end]).startswith(fold(passage))


@thorough
@given(prose, prose)
def test_what_is_found_holds_the_passage_and_widening_keeps_it(passage, text):
    for start, end in passages.find(passage[:2], text):
        assert sorted(fold(passage[:2])) == sorted(
            c for c in fold(passage[:2]) if c in fold(text[start:end])
        )
        (low, high), _ = passages.widen((start, end), text)
        assert text[start:end].strip() in text[low:high]


@thorough
@given(prose)
def test_sentences_leave_out_only_space_and_tags(text):
    assert "".join("".join(passages.sentences(text)).split()) == "".join(
        text.replace("<p>", "").split()
    )
