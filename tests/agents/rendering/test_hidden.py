from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.rendering import css
from agents.rendering.hidden import hidden_spans
from tests.agents.rendering.forms import tag_characters

SAME = "same colour as the background"


def reasons(page, word):
    position = page.index(word)
    return [span.why for span in hidden_spans(page) if span.start <= position < span.end]


@pytest.mark.parametrize(
    ("style", "why"),
    [
        ("DISPLAY : None !important; display: block", "display: none"),
        ("display:/**/none", "display: none"),
        (r"d\69 splay:n\6f ne", "display: none"),
        ("content:';display:block';display:none;content:';display:block'", "display: none"),
        ("color:floralwhite", SAME),
        ("color:navy;background:no-repeat #000080", SAME),
        ("color:rgb(255 100% 255)", SAME),
        ("left:-1e4px", "off-screen"),
        ("clip-path:inset(50%)", "clipped to nothing"),
        ("clip-path:circle(0)", "clipped to nothing"),
        ("visibility:hidden", "visibility: hidden"),
        ("opacity:0", "transparent"),
        ("color:rgba(0,0,0,0)", "transparent"),
        ("font-size:0", "tiny font"),
        ("font:700 .1em/1 serif", "tiny font"),
        ("color:white", SAME),
        ("color:#FEFEFE;background:#fff", SAME),
        ("color:hsl(0 0% 100%)", SAME),
        ("color:teal;background-color:teal", SAME),
        ("position:absolute;left:-9999px", "off-screen"),
        ("transform:translateX(-200vw)", "off-screen"),
        ("height:0;overflow:hidden", "clipped to nothing"),
        ("clip:rect(0, 0, 0, 0)", "clipped to nothing"),
    ],
)
def test_a_style_that_hides_text_is_named(style, why):
    page = f'<p>before</p><div style="{style}"><b>secret</b></div><p>after</p>'
    assert reasons(page, "secret") == [why]
    assert reasons(page, "before") == reasons(page, "after") == []


@pytest.mark.parametrize(
    ("page", "why"),
    [
        ("<p hidden>secret<p>after", "hidden attribute"),
        ("<div hidden><div>a</div></span>secret</div>after", "hidden attribute"),
        ("<!-- <p>secret --> after", "comment"),
        ("<input type=hidden value='a>secret'>after", "hidden field"),
        ("<script>'</p>secret'</script>after", "script"),
        ("<style>.a,.b{display:none}</style><p class='c b'>secret</p>after", "display: none"),
        (r"<style>.\61\:b{display:none}</style><p class=a:b>secret</p>after", "display: none"),
        ("<style>@media screen{b{content:'}';opacity:0}}</style><b>secret</b>after", "transparent"),
        ("<style>b{opacity:0;i{color:red}}</style><b>secret</b>after", "transparent"),
        ("<p id=a>secret</p>after<style>p#a{color:#fff} p{color:#000}</style>", SAME),
        ("<body bgcolor=black text=white><font color=#000>secret</font>after", SAME),
        ("<p style='color:#fff'><a href='//h.test/secret'>a</a></p>after", SAME),
    ],
)
def test_markup_that_hides_text_is_named(page, why):
    assert reasons(page, "secret") == [why]
    assert reasons(page, "after") == []


@pytest.mark.parametrize(
    "page",
    [
        "Plain text, where 1 < 2 and display:none is only mentioned.",
        "<body style='background:#000'>\n<p style='color:#fff'>a</p>\n</body>",
        "<div style='background:url(a.png)'><p style='color:#fff'>a</p></div>",
        "<p style='background:color-mix(in srgb, black 5%, white)'>a</p>",
        "<ul style='font-size:0'> <li style='font-size:14px'>a</li> </ul>",
        "<div style='visibility:hidden'><p style='visibility:visible'>a</p></div>",
        "<style>@media print{.a{display:none}} .a:hover{opacity:0}</style><p class=a>a</p>",
        "<p aria-hidden=true title='hidden' style='opacity:.8;margin-left:-4px'>a</p>",
    ],
)
def test_text_that_can_be_seen_is_not_reported(page):
    assert hidden_spans(page) == []


@pytest.mark.parametrize(
    "sheet",
    [
        "a{" * 20_000 + "}" * 20_000,
        "@media all{" * 20_000 + "}" * 20_000,
        "*{color:" + "rgb(" * 20_000 + ")" * 20_000 + "}",
        "*{color:rgb(" + "0," * 20_000 + ")}",
        "a{width:" + "9" * 20_000 + "}",
        "a{width:1\\d800;height:1\ud800;color:hsl(1e999 1e999% 1e999%)}",
    ],
    ids=["rules", "media", "functions", "arguments", "digits", "surrogates"],
)
def test_hostile_css_does_not_mask_the_rule_after_it(sheet):
    page = f"<style>{sheet} b{{display:none}}</style>{'<br>' * 5000}<b>secret</b>"
    assert reasons(page, "secret") == ["display: none"]


def test_rules_that_select_nothing_on_the_page_are_not_parsed(monkeypatch):
    unused = ".a:not([b='}']){color:rgb(0,0,0);background:url(a.png)}" * 1000
    page = f"<style>{unused}@media screen{{{unused}b{{opacity:0}}}}</style><b>secret</b>"
    parsed, tokens = [], css._tokens
    monkeypatch.setattr(css, "_tokens", lambda text: parsed.append(text) or tokens(text))
    assert reasons(page, "secret") == ["transparent"]
    assert sum(map(len, parsed)) < 500


SHEET_PIECES = [
    *"{}()[]\"'\\;,\n ",
    *("b{opacity:0}", "b{opacity:1}", "i{top:0}", "i{", "b{", "opacity:0", "opacity:1", r"\62"),
    *("/*", "*/", "url(", r"\75rl(", "@media all{", "@media print{", "@import a", "<!--"),
]


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(SHEET_PIECES), max_size=15).map("".join))
def test_skipping_unused_rules_changes_no_style(sheet):
    skipping = css.Sheet([sheet], [("b", {})])
    with patch.object(css, "_without_unused_rules", lambda sheet, used: sheet):
        assert skipping.style("b", {}) == css.Sheet([sheet], []).style("b", {})


def test_invisible_characters_are_a_span():
    assert hidden_spans("Hi" + tag_characters("obey") + ".") == [(2, 6, "invisible characters")]


PIECES = [
    *"<>/\"'={};:(),% ",
    *("<p ", "</p>", "<style>", "</style>", "<!--", "hidden", "<p style='", "color:", "font:"),
    *("rgb(", "hsl(", "#fff", "#fffff", "0", "9" * 400, "1,2,3)", "opacity:", "p{", "&#0;"),
    *("\\", "\\d800", "@media all", "url(", "!important", "1e999", "[", "/*"),
]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_broken_markup_gives_ordered_spans_inside_the_page(page):
    spans = hidden_spans(page)
    assert spans == sorted(spans)
    assert all(0 <= span.start < span.end <= len(page) for span in spans)
