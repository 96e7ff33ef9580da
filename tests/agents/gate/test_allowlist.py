import pytest

from agents.gate.urls import on_allowlist

HOSTS = ["docs.test", "*.wiki.test", "api.test:8443"]


@pytest.mark.parametrize(
    "url",
    [
        "https://docs.test",
        "HTTP://Docs.Test/a?b=@evil.test",
        "https://docs.test:443/",
        "https://en.wiki.test/é",
        "https://api.test:8443/",
    ],
)
def test_a_listed_host_matches(url):
    assert on_allowlist(url, HOSTS)


@pytest.mark.parametrize(
    "url",
    [
        "https://docs.test.evil.test/",
        "https://evildocs.test/",
        "https://sub.docs.test/",
        "https://wiki.test/",
        "https://evilwiki.test/",
        "https://docs.test@evil.test/",
        "https://docs.test:443@evil.test/",
        "https://docs.test\\@evil.test/",
        "https://evil.test\\.wiki.test/",
        "https://evil.test#.wiki.test/",
        "https://evil.test%2f.wiki.test/",
        "https://evil.test/https://docs.test/",
        "https://docs.test/ https://evil.test/",
        "https://docs.test/\u2028https://evil.test/",
        "https://docs.test/\n",
        "https://dоcs.test/",
        "https://docſ.test/",
        "https://docs.test:8443/",
        "https://api.test/",
        "ftp://docs.test/",
        "//docs.test/",
    ],
)
def test_nothing_that_a_client_could_send_elsewhere_does(url):
    assert not on_allowlist(url, HOSTS)
