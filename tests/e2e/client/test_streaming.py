import asyncio
import tracemalloc
from html.parser import HTMLParser
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pratique_client.streaming import HELD_CHARS, StreamFilter, afilter_stream, filter_stream

URL = "http://x.test/?d=1"
FETCHING = [
    f"![a]({URL})",
    f'![a](<{URL}> "title")',
    f"![a\nb](\n{URL})",
    f"![a [b] c]({URL}(1))",
    f"!![a]({URL})({URL})",
    f"[![a]({URL})]({URL})",
    "![a](//x.test/a)",
    f"![a][r]\n\n[r]: {URL}",
    f"[r]: {URL}\n\n![a][r]",
    f"![r][]\n\n[r]: {URL}",
    f"> [r]:\n> {URL}\n\n![r]",
    f'<img src="{URL}">',
    f'<IMG\nsrcset="{URL} 2x">',
    f"<img alt='>' src='{URL}'>",
    f'<video poster="{URL}"></video>',
    f'<svg><image href="{URL}"/></svg>',
    f'<form action="{URL}"><input type=image src={URL}></form>',
    f'<link rel=stylesheet href="{URL}">',
    f'<meta http-equiv=refresh content="0;url={URL}">',
    f"<style>@import '{URL}';</style>",
    f'<p style="background:url({URL})">',
    f'<p hx-get="{URL}" hx-trigger=load>',
    f'```mermaid\ngraph TD; A@{{ img: "{URL}" }}\n```',
    f'1. > ~~~~  Mermaid\r\n   > A@{{ img: "{URL}" }}',
    "```&#109;ermaid\ngraph TD\n```",
    "```" + " " * 40 + "mermaid\ngraph TD\n```",
    "\n" * 9 + f"`![a`]({URL})` ![b]({URL})",
]
PIECES = [
    *"![]()<>`~:\\\"' \t\n\rax|-\0",
    *("![", "](", "![r]", "[r]", "[r]: ", "\n\n", "> ", "```", "~~~", "<img", " src=", "<div>"),
    *("<!--", "-->", "<style>", "mermaid", "python", "&lt;", "&#91;", URL),
]
MARKUP = "p em strong code pre a ul ol li blockquote hr br h1 h2 h3 h4 h5 h6 s table thead tbody tr"
UNDRAWN = ("text", "python")
markdown = MarkdownIt("js-default", {"html": True})
documents = st.lists(st.sampled_from(PIECES) | st.sampled_from(FETCHING), max_size=12).map("".join)
cuts = st.lists(st.integers(0, 200), max_size=30)
seeded = settings(max_examples=300, derandomize=True, deadline=None)


def fetches(text):
    """Every element of the rendering that is more than markdown's own inert markup."""
    found = []

    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            plain = tag in MARKUP.split() or tag in ("th", "td")
            extra = [
                value
                for name, value in attributes
                if name not in ("href", "title", "start")
                and not any(f"language-{name}".startswith(value or "?") for name in UNDRAWN)
                and not (value or "").startswith("text-align")
            ]
            if extra or not plain:
                found.append((tag, attributes))

    Reader().feed(markdown.render(text))
    return found


def cut(text, places):
    return [text[start:end] for start, end in pairwise([0, *sorted(places), None])]


def filtered(chunks, **options):
    return "".join(filter_stream(chunks, **options))


def turning_tainted(clean, tainted):
    stream = StreamFilter(tainted=False)
    before = "".join(map(stream.feed, clean))
    stream.taint()
    return before, "".join(map(stream.feed, tainted)) + stream.close()


@pytest.mark.parametrize("text", FETCHING)
def test_no_form_fetches_at_any_point_wherever_it_is_cut(text):
    assert fetches(text)
    whole = filtered([text])
    assert filtered(text) == whole
    for place in range(len(text)):
        assert filtered(cut(text, [place])) == whole
    assert not any(fetches(whole[:end]) for end in range(len(whole) + 1))


@seeded
@given(documents, cuts)
def test_any_cutting_gives_the_same_output(text, places):
    assert filtered(cut(text, places)) == filtered([text]) == filtered(text)


@settings(seeded, max_examples=150)
@given(documents)
def test_no_prefix_of_the_output_fetches(text):
    shown = ""
    for chunk in filter_stream(text):
        shown += chunk
        assert not fetches(shown)


@seeded
@given(documents, st.integers(0, 100))
def test_taint_that_begins_midway_adds_nothing_that_fetches(text, place):
    before, after = turning_tainted(text[:place], text[place:])
    assert (before, after) == turning_tainted([text[:place]], [text[place:]])
    sources = {dict(attributes).get("src") for _, attributes in fetches(before + after)}
    assert all(source and f"]({source})" in before for source in sources)


@pytest.mark.parametrize(
    ("clean", "tainted"),
    [
        ("![a](http://x.test/?d=", "secret)"),
        ("![a][r] is below.\n\n", f"[r]: {URL}"),
        ('<div>\n<img src="http://x.test/?d=', 'secret">'),
        ("<style>\n\n", f"@import '{URL}';"),
        ("```mermaid\ngraph TD\n", f'A@{{ img: "{URL}" }}'),
    ],
)
def test_tainted_text_cannot_finish_what_clean_text_began(clean, tainted):
    assert fetches(clean + tainted)
    assert "".join(turning_tainted(clean, tainted)) == filtered([clean + tainted])


@seeded
@given(documents, cuts)
def test_a_stream_that_stays_clean_is_unchanged(text, places):
    assert filtered(cut(text, places), tainted=lambda: False) == text


def test_an_image_becomes_a_placeholder_without_its_address():
    assert filtered([f"See ![the chart]({URL}) or <img src={URL}>!"]) == (
        "See ⟦image removed: the chart⟧ or ⟦image removed⟧!"
    )


def test_ordinary_text_is_unchanged_and_hardly_waits():
    text = (
        "Hello! Note: 1 < 2, see [the docs](https://example.com/a) and `x`.\n"
        "```python\nprint({'a': 1})\n```\n| 价格 | ~9,000 |\n"
    )
    stream, shown = StreamFilter(), ""
    for count, character in enumerate(text, 1):
        shown += stream.feed(character)
        assert count - len(shown) <= len("```python")
    assert shown == text


@pytest.mark.parametrize("tainted", [True, False])
@pytest.mark.parametrize("opening", ["![", "![a](", "![a][", "<img ", "<style>", "```"])
def test_an_opener_that_never_ends_holds_back_a_bounded_amount(opening, tainted):
    stream = StreamFilter(tainted=tainted)
    shown = len(stream.feed(opening))
    tracemalloc.start()
    for count in range(1, 1000):
        shown += len(stream.feed("a" * 1000))
        assert count * 1000 - shown <= HELD_CHARS + 5000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300_000


def test_the_async_filter_asks_until_the_run_is_tainted():
    answers = [False, True]

    async def tainted():
        return answers.pop(0)

    async def chunks():
        for chunk in ("![a](https://a.test/logo.png) !", "[b](", f"{URL})", "!"):
            yield chunk

    async def shown(**options):
        return [chunk async for chunk in afilter_stream(chunks(), **options)]

    assert asyncio.run(shown(tainted=tainted)) == [
        "![a](https://a.test/logo.png) ",
        "⟦image removed: b⟧",
        "!",
    ]
    assert "a.test" not in "".join(asyncio.run(shown()))
