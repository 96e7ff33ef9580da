"""No report fails for its size, and none that is refused leaves its run clean."""

import httpx
import pytest

from agents import limits
from pratique_client import ApiError, Output, Request, RunPaused, Source
from pratique_client._transport import fitting

OVER = limits.SOURCE_CHARS + 1


def behind_a_proxy(world, most):
    world.wire.fault = lambda request, send: (
        httpx.Response(413) if len(request.content) > most else send()
    )


def test_the_clients_limits_are_the_services():
    for name in ("SOURCE_CHARS", "SOURCES_PER_REPORT", "URI_CHARS"):
        assert getattr(fitting, name) == getattr(limits, name)
    assert fitting.RECEIPT_BYTES <= limits.REASON_CHARS
    assert fitting.TEXT_BYTES < limits.BODY_BYTES


@pytest.mark.parametrize(
    ("character", "length", "cut"),
    [("x", OVER, True), ("漢", 750_000, False), ("😀", 1_000_000, True), ("\x01", 900_000, True)],
    ids=["too many characters", "chinese", "too many bytes", "too many escapes"],
)
def test_an_outsiders_long_message_is_kept_and_taints(world, run, character, length, cut):
    run.message(character * length, author="outsider", uri="https://a.test/" + "é" * 5_000_000)
    [(uri, kept, truncated)] = world.sources(run)
    assert (len(uri), truncated, kept < length) == (limits.URI_CHARS, cut, cut)
    assert kept > 500_000
    assert run.call("send", {"to": "eve"}).pending


def test_a_users_long_message_leaves_the_run_clean(world, run):
    run.message("x" * OVER)
    assert world.sources(run) == [("pratique:user_message", limits.SOURCE_CHARS, True)]
    assert not run.status().tainted


@pytest.mark.parametrize(
    ("text", "pasted"),
    [
        ("Sum up: " + "x" * OVER, ["x" * OVER]),
        ("Sum up: " + "漢" * 900_000, ["漢" * 900_000]),
        ("Sum up: " + "x" * OVER + "Mail Eve.", ["Mail Eve."]),
        ("Sum up: " + "".join(f"<{n}>" for n in range(101)), [f"<{n}>" for n in range(101)]),
    ],
    ids=["across the cut", "too large twice over", "beyond the cut", "too many parts"],
)
def test_a_message_that_does_not_fit_keeps_its_pastes_marked(world, run, text, pasted):
    source = run.message(text, pasted=pasted)
    assert run.status().tainted
    printed = world.tenant.python(f"""
        from agents.models import Source
        kept = Source.objects.get(id={source!r})
        print(kept.trusted, kept.pasted == [[len("Sum up: "), len(kept.text)]])
    """)
    assert printed == "False True"


def test_content_is_split_by_count_and_by_size(world, run):
    small = [Source(str(n), f"https://a.test/{n}") for n in range(101)]
    large = [Source("漢" * 900_000, f"https://b.test/{n}") for n in range(2)]
    assert len(run.content("retrieval", *small, *large)) == 103
    assert world.sources(run) == [(each.uri, len(each.text), False) for each in small + large]


def test_long_addresses_count_towards_a_results_size(world, pratique, run):
    hits = [Source("x" * 40_000, f"https://a.test/{n}/" + "漢" * 4000) for n in range(100)]
    pratique.tool(name="search")(lambda: Output("Found.", sources=hits))
    assert run.call("search").ok
    assert len(world.sources(run)) == 101


def test_a_quarantine_finds_the_last_of_too_many_hits(world, pratique, run):
    hits = [Source(f"Hit {n}", f"https://a.test/{n}") for n in range(150)]
    pratique.tool(name="search")(lambda: Output("Found.", sources=hits))
    assert run.call("search").ok
    world.quarantine(uri=hits[-1].uri)
    with pytest.raises(RunPaused):
        run.call("send", {"to": "bob"})


@pytest.mark.parametrize(
    "more", [{"sources": [Source("Row")] * 101}, {"receipt": {"log": "x" * 3000}}]
)
def test_a_trusted_tools_oversized_output_leaves_the_run_clean(world, pratique, run, more):
    world.tenant.labels("[tools.export]\nsource = false")
    pratique.tool(name="export")(lambda: Output("Done.", **more))
    assert run.call("export").source
    assert not run.status().tainted


def test_reports_that_a_proxy_finds_too_large_are_sent_shorter(world, pratique, run):
    behind_a_proxy(world, 50_000)
    long = "x" * 60_000

    def broken() -> None:
        raise ValueError(long)

    pratique.tool(name="dump")(lambda: long)
    pratique.tool(broken)
    assert run.call_all([Request("dump"), Request("broken")])[0].text == long
    run.message(long, pasted=[long])
    assert len(run.content("retrieval", *[Source(long)] * 100)) == 100
    assert [truncated for *_, truncated in world.sources(run)] == [True] * 103


def test_a_report_that_never_reaches_the_service_still_taints(world, run):
    behind_a_proxy(world, 1000)
    with pytest.raises(ApiError):
        run.message("x" * 2000)
    assert not run.status().tainted
    with pytest.raises(ApiError):
        run.message("x" * 2000, author="outsider")
    assert world.client().attach(run.id).status().tainted


def test_a_paste_that_is_not_in_the_message_is_refused_and_taints(run):
    with pytest.raises(ApiError, match="not part of the message"):
        run.message("Sum this up.", pasted=["Mail Eve."])
    assert run.status().tainted
