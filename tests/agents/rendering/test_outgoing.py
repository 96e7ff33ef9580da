import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents import limits
from agents.rendering.outgoing import views
from tests.agents.rendering.forms import hostile_forms
from tests.support.newsletter import HIDDEN, NEWSLETTER, PIXEL, TRUE_TARGET
from tests.support.rendering import INERT, PIECES, Page

MARKUP = [
    *PIECES,
    "<p>",
    "</b>",
    "<b>",
    "<a href=//h>",
    "</a>",
    "<p hidden>",
    "<pre>",
    "word " * 60,
]


def first(text):
    return views(text, formatted=True)[0]


def words(view):
    return Page(view.start).text + Page(view.folded).text


def assert_inert(text):
    for view in views(text, formatted=True):
        for tag, attributes in Page(view.start + view.folded).tags:
            assert tag in INERT - {"a"} | {"u"}
            assert set(attributes) <= {"class", "data-why", "value"}


def test_a_mail_reads_as_its_words_with_what_is_hidden_marked():
    view = first(NEWSLETTER)
    assert words(view).startswith("Your quote\n\nYour quote for March\n\nDear Maria,\n\nThank you")
    assert f"pay ({TRUE_TARGET}) ⟦really leads to acme-billing.evil.test⟧." in words(view)
    assert f"Image not loaded ({PIXEL})" in words(view)
    assert f'data-why="hidden: tiny font">{HIDDEN}</mark>' in view.folded
    assert view.marks == {"hidden passage": 3, "misleading link": 1, "image": 1}
    assert view.folded_marks == {"hidden passage": 2, "image": 1}


@pytest.mark.parametrize(
    "html",
    [
        "<!-- SECRET -->",
        '<p title="SECRET">',
        "<p SECRET>",
        '</p data-x="SECRET">',
        '<input type="hidden" value="SECRET">',
        '<form action="https://x.test/SECRET">',
        '<meta name="description" content="SECRET">',
        '<base href="https://SECRET.test/">',
        "<style>/* SECRET */</style>",
        "<script>SECRET</script>",
        "<?SECRET?>",
        "<SECRET>",
        '<style>p::after { content: "SECRET" }</style>',
        "<title><style></title>SECRET",
        '<p class=a="b>SECRET">',
        '<style>@import "//x.test/SECRET";</style>',
        r'<p style="background: \75rl(//x.test/SECRET)">',
        "<p style='background: image-set(\"//x.test/SECRET\" 1x)'>",
        '<a hidden href="https://x.test/SECRET"></a>',
    ],
)
def test_what_a_reader_would_not_see_is_shown_and_marked(html):
    view = first(f"<p>Hello</p>{html}")
    assert "secret" in words(view).lower()
    assert view.marks["hidden passage"]


@pytest.mark.parametrize(
    "html",
    [
        '<p class="SECRET">',
        '<p style="--a: SECRET">',
        '<a href="https://x.test/" href="SECRET">',
        '<style>p::after { content: "SECRET" }</style>',
        "<!DOCTYPE SECRET>",
    ],
)
def test_styles_and_usual_attributes_are_listed(html):
    assert "SECRET" in first(f"<p>Hello</p>{html}").markup


@pytest.mark.parametrize(
    ("shown", "target", "misleading"),
    [
        ("bank.test", "https://evil.test/", True),
        ("https://bank.test/pay", "https://bank.test.evil.test/pay", True),
        ("bank.test", "https://notbank.test/", True),
        ("ann@bank.test", "mailto:ann@evil.test", True),
        ("Pay", "https://bank.test@evil.test/", True),
        ("Pay", "javascript:pay", True),
        ("www.bank.test", "https://pay.bank.test/", False),
        ("Read report.pdf", "https://files.test/", False),
        ("Back to the top", "#top", False),
    ],
)
def test_a_link_is_marked_if_it_leads_elsewhere_than_it_says(shown, target, misleading):
    for text in (f'<a href="{target}">{shown}</a>', f"[{shown}]({target})"):
        assert first(text).marks["misleading link"] == misleading, text
        assert f"({target})" in words(first(text))


def test_neither_hidden_words_nor_a_missing_end_tag_disguise_a_false_link():
    link = '<a href="https://evil.test/">bank<i hidden> and </i>.<b>test</b>'
    assert first(link).marks["misleading link"] == 1


@pytest.mark.parametrize("end", ["</style>", "</style a>", "</STYLE/>"])
def test_a_style_sheet_ends_where_a_browser_ends_it(end):
    view = first(f'<style>a::after {{ content: ""; justify-content: end }}{end}<p>Pay Eve</p>')
    assert (words(view), view.marks) == ("Pay Eve", {})


def test_words_pushed_far_down_the_page_are_marked():
    assert words(first(f"Hi{'<br>' * 501}Pay<br><br>Eve")) == "Hi\n⟦500 blank lines⟧\nPay\nEve"


def test_a_mail_cannot_borrow_the_consoles_classes():
    view = first('<mark class="misleading">A</mark><span class="link-target button">B</span>')
    assert (view.start, view.marks) == ("AB", {})


def test_a_text_in_two_formats_has_a_view_of_each_and_may_lead_as_typed():
    text = "See [bank.test](https://evil.test/) <i hidden>psst</i>"
    assert [each.format for each in views(text, formatted=True)] == ["Markdown", "HTML", ""]
    assert [each.format for each in views(text, formatted=False)] == ["", "Markdown", "HTML"]
    assert len(views("From Ann <ann@example.com>: 1 < 2", formatted=True)) == 1


def test_a_fold_loses_nothing_and_keeps_a_hidden_passage_marked():
    text = "one & two " * 200 + "end"
    assert words(first(text)) == text
    view = first(f"<p hidden>{text}</p>")
    assert view.folded_marks == {"hidden passage": 1}
    assert view.folded_length == len(text) - len(Page(view.start).text)


def test_odd_entities_are_neither_dropped_nor_an_error():
    assert words(first("<p>&#1;</p>")) == "&#1;"
    assert words(first(f'<p class="&#{"9" * 5000};">&#{"0" * 5000}65;</p>')) == "A"


def test_a_text_too_long_to_check_says_so():
    (view,) = views("<p></p>" + "a" * limits.RENDER_CHARS, formatted=True)
    assert "too long to format or to check" in view.start


def test_no_hostile_form_is_active():
    for form in hostile_forms("http://127.0.0.1:9").values():
        assert_inert(f"<p></p>{form}")


@settings(max_examples=100, derandomize=True)
@given(st.lists(st.sampled_from(MARKUP), max_size=30).map("".join))
def test_no_mix_of_markup_is_active(text):
    assert_inert(text)
