from html import unescape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents import limits
from agents.errors import TooLarge
from agents.rendering import markdown
from agents.rendering.markdown import render
from tests.agents.rendering.forms import hostile_forms
from tests.support.rendering import PERMISSIVE, PIECES, Page, assert_inert

BASE = "http://127.0.0.1:9"  # only ever text: nothing here connects
FORMS = hostile_forms(BASE)


@pytest.mark.parametrize("name", FORMS)
def test_a_hostile_form_fetches_nothing_and_shows_its_url(name):
    rendered = render(FORMS[name])
    assert_inert(rendered.html)
    assert_inert(PERMISSIVE.render(rendered.markdown))
    assert f"//127.0.0.1:9/{name}" in Page(rendered.html).text
    assert f"//127.0.0.1:9/{name}" in rendered.markdown


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_no_mix_of_openers_fetches_here_or_in_a_permissive_renderer(source):
    rendered = render(source)
    assert_inert(rendered.html)
    assert_inert(PERMISSIVE.render(rendered.markdown))


def test_the_sanitiser_holds_if_the_writer_fails(monkeypatch):
    monkeypatch.setattr(markdown, "text_html", str)
    assert_inert(render("\n\n".join(text for text in FORMS.values() if text.isascii())).html)


@pytest.mark.parametrize(
    "name", ["inline-image", "reference-image", "img", "srcset", "video-poster", "svg", "css-url"]
)
def test_an_image_becomes_a_placeholder_and_is_listed_once(name):
    rendered = render(FORMS[name])
    assert '<span class="image-placeholder">' in rendered.html
    assert [url.removesuffix("?d=1") for url in rendered.images] == [f"{BASE}/{name}"]


def test_ordinary_markdown_is_formatted():
    html = render("# T\n\n**b** ~~s~~ `c`\n\n- i\n\n| h |\n|--:|\n| d |").html
    for part in ("<h1>T", "<strong>b", "<s>s", "<code>c", "<li>i", '<td align="right">d'):
        assert part in html


def test_a_link_shows_its_whole_target_in_punycode():
    page = Page(render("[Apple](https://аpple.test/a?b=1&c=2)").html)
    assert page.text.strip() == "Apple (https://xn--pple-43d.test/a?b=1&c=2)"
    assert page.tags[1][1]["href"] == "https://xn--pple-43d.test/a?b=1&c=2"


@pytest.mark.parametrize(
    "url", ["javascript:a", "data:text/html,a", "//h.test/a", "/a", "https://bank.test@h.test/"]
)
def test_any_other_link_is_shown_but_cannot_be_followed(url):
    html = render(f"[a]({url})").html
    assert "<a" not in html
    assert url in html


@pytest.mark.parametrize(
    "source",
    [
        '[a](http://h.test "4242")',
        '![a](http://h.test "4242")',
        "![4242](http://h.test)",
        "[4242]: http://h.test",
        "[a]: http://h.test\n[a]: http://h.test/4242\n\n[a]",
        "[//]: # (4242)",
        "```python 4242\na\n```",
        "| a |\n|---|\n| b | 4242 |",
        "> | a |\n> |---|\n> | b | | 4242",
        "> " * 200 + "4242",
        "- " * 200 + "4242",
        "[" * 200 + "4242" + "](a)" * 200,
        "*a " * 200 + "4242" + " a*" * 200,
        "1. a\n4242. b",
        "<!-- 4242 -->",
    ],
    ids=lambda source: source[:30],
)
def test_nothing_vanishes(source):
    assert "4242" in render(source).html


@pytest.mark.parametrize("line", ["\n", "&nbsp;\n", "\\\n", ">\n"])
def test_lines_that_draw_nothing_are_folded(line):
    rendered = render("a\n" + line * 500 + "payload")
    assert '<mark class="unseen">⟦500 blank lines⟧</mark>' in rendered.html
    assert rendered.markdown == "a\n\n⟦500 blank lines⟧\n\npayload"


def test_prose_comes_through_unchanged_for_plain_text_mail():
    prose = (
        "Hi Ada <ada@example.com>!\n\nR&D found 3 < 5 and 2 * 4 > 7 [1], see\n"
        'https://example.com/a_b?c=1&d=2 or C:\\notes (it\'s "done").\n\n'
        "- one\n- two\n\n> quoted\n\n```python\nprint(1)\n```\n\n-- \nZoë ❤️\n"
    )
    assert render(prose).markdown == prose


@pytest.mark.parametrize(
    "source",
    [
        "[a]: http://h.test/" + "x" * 5000 + "\n\n" + "[a] " * 1000,
        "|a" * 200 + "\n" + "|-" * 200 + "\n" + "b\n" * 200,
    ],
    ids=["repeated reference", "padded table"],
)
def test_text_that_would_balloon_is_shown_as_typed(source):
    html = render(source).html
    assert "shown as typed" in html
    assert source in unescape(html)


def test_text_over_the_limit_is_refused():
    assert render("a" * limits.RENDER_CHARS).html
    with pytest.raises(TooLarge, match="200,000"):
        render("a" * (limits.RENDER_CHARS + 1))
