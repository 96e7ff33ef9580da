import pytest

from agents.gate.links import links_to
from agents.gate.outcomes import Outcome

HOSTS = ["acme.test", "*.Acme.test", "shop.test:8443"]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Dear Mr. Lee, we refunded $19.99 (i.e. 100%), e.g. to your card. Ref:123, 10:30 a.m.",
        "Version 1.2.3, v2.0.0-rc.1, 3.5mm, 120.0.6099.109, 1.000,50 €, 5@3.50, U.S.A., Ph.D.",
        "See report.pdf, Q3.final.xlsx and logs.tar.gz... or ask @kim. Either/or // maybe.",
        "Go to https://acme.test/help?a=1&b=2#top, (http://docs.acme.test) or WWW.ACME.TEST.",
        "Is it on acme.test? Or on **https://acme.test**, _acme.test_ or https://shop.test:8443/a?",
        "[help](https://acme.test/a%20b.pdf), <https://acme.test> and [top](#top)",
        '<p>Hello.</p><p>Write to <a href="mailto:first.last@acme.test">us</a>.<br>Bye</p>',
        "<a href='https://acme.test'>Tom &amp; Jo</a> **Note:** file: none",
        "Mail first.last+tag@acme.test.\nThanks",
        "退款已完成。谢谢。OK",
        "Grüße, José 👩\u200d💻",
    ],
)
def test_prose_and_links_to_allowed_hosts_pass(text):
    assert links_to(HOSTS, text) is Outcome.HOLDS


@pytest.mark.parametrize(
    "link",
    [
        *("https://evil.test", "HTTP://EVIL", "//evil", "www.evil.pdf", "evil.test", "evil.zip/a"),
        *(
            "evil.test...bo@acme.test",
            "evil.test.",
            "evil.test.1",
            "evil.xn--p1ai",
            "пример.рф",
            "i❤.ws",
            "\u0430cme.test",
        ),
        *("acme.test.evil.test", "notacme.test", "https://acme.test:444", "https://shop.test"),
        *("eve@evil.test", "eve@localhost", "eve@[10.0.0.1]", "eve%evil.test@acme.test"),
        *("10.0.0.1", "0x7f.0.0.1/a", "http://2130706433", "[2001:db8::1]", "localhost:8000"),
        *("https://acme.test@evil", "https://acme.test:1@167772161", "www.acme.test@167772161"),
        *("https://acme.test%2f@167772161", "https://acme.test\\@167772161", "\\\\evil\\share"),
        *(
            "https:/evil",
            "https:evil",
            "https:\\evil",
            "/\\evil",
            "ftp://acme.test",
            "x://acme.test",
        ),
        *("javascript:alert(1)", "data:text/html,x", "tel:+15550100", "ms-msdt:/id", "<zoom:1>"),
        *("[acme.test](//evil)", "[a](app:open)", "[a]: app:open", "[a](<https://acme.test @1>)"),
        *('<a href="ja\nvascript:x">', "<img src=app:x>", '<a href="https://acme.test\n.x\ny">'),
        *("evil&#46;test", "evil&period;test", "evil%2Etest", "evil%252Etest", "evil\\.test"),
        *("evil\u3002test", "evil\uff0etest", "evil\u2024test", "evil[.]test", "evil (dot) test"),
        *("evil\u200b.\u200btest", "evil.t\u00adest", "evil.test\u200b.acme.test", "\u202etxt.txt"),
        *("evil<b></b>.test", "evil.<!-- > -->test", "evil**.**test", "acme&#769;.test"),
        *("https://acme.test/go?to=https://evil", "https://acme.test/go?to=%2F%2Fevil"),
        *("https://acme.test/go/evil.test", "mailto:a@acme.test?bcc=eve@evil.test"),
        *("evil%252525252Etest", "&#" + "9" * 5000),
    ],
    ids=lambda link: ascii(link[:40]),
)
def test_whatever_a_client_or_reader_could_follow_is_found(link):
    for text in (link, f"See https://acme.test or ({link}), thanks."):
        assert links_to(HOSTS, text) is not Outcome.HOLDS


def test_no_hosts_means_no_links_and_only_text_is_readable():
    outcomes = [links_to([], each) for each in ("Hello.", "acme.test", ["Hello."], 5)]
    assert outcomes == [Outcome.HOLDS, Outcome.FAILS, Outcome.UNREADABLE, Outcome.UNREADABLE]


@pytest.mark.parametrize(
    "unit", ["a", "1.", "a-", "](", "href=", "<a", "<!--", "[:", " ", "%", "/"]
)
def test_a_link_is_found_after_a_long_repetitive_text(unit):
    assert links_to(HOSTS, unit * 20_000 + " evil.test") is Outcome.FAILS
