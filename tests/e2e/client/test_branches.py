import asyncio

import pytest

from pratique_client import Unavailable

PAGE = "https://vendor.test/"


def test_what_a_branch_reads_leaves_its_parent_clean(world, harness, run):
    with run.branch(task="Read the page.") as branch:
        harness.read_page(PAGE)
        assert branch.status().tainted
    assert (branch.ending, branch.status().state) == ("finished", "ended")
    assert harness.send("bob") == "Sent to bob"


def test_a_branch_that_leaves_a_call_in_review_has_failed_though_the_call_can_run(harness, run):
    with run.branch() as branch:
        harness.read_page(PAGE)
        call = branch.call("send", {"to": "eve"}).call
    assert branch.ending == "failed"
    assert harness.pratique.get_call(call).state == "queued"


def test_a_branch_whose_review_is_settled_in_time_has_finished(harness, run):
    with run.branch() as branch:
        harness.read_page(PAGE)
        harness.pratique.cancel(branch.call("send", {"to": "eve"}).call)
    assert branch.ending == "finished"


def test_an_exception_stops_at_a_branch_and_is_logged_but_passes_through_a_child(run, caplog):
    with run.branch() as branch:
        raise ValueError("The page's text.")
    assert branch.ending == "failed"
    assert "The page's text." in caplog.text
    with pytest.raises(ValueError, match="page"), run.child():
        raise ValueError("The page's text.")


def test_an_interruption_passes_through_a_branch_and_ends_it(run):
    with pytest.raises(KeyboardInterrupt), run.branch() as branch:
        raise KeyboardInterrupt
    assert branch.status().state == "ended"


def test_a_function_in_a_branch_returns_only_how_it_ended(harness, pratique, run):
    @pratique.branch
    def summarise(fail: bool):
        text = harness.read_page(PAGE)
        if fail:
            raise ValueError(text)
        return text

    assert [summarise(False), summarise(fail=True)] == ["finished", "failed"]
    assert not run.status().tainted


def test_async_branches_run_side_by_side_and_keep_their_taint_apart(world):
    harness = world.async_process()

    @harness.pratique.branch
    async def work(read: bool):
        run = harness.pratique.current_run()
        if read:
            await run.call("read_page", {"url": PAGE})
        (await run.call("send", {"to": "bob"})).unwrap()

    async def main():
        async with harness.pratique, harness.pratique.run("ada") as run:
            async with run.branch() as branch:
                raise ValueError
            return [branch.ending, *await asyncio.gather(work(True), work(False))]

    assert asyncio.run(main()) == ["failed", "failed", "finished"]


def test_no_branch_starts_on_a_service_that_would_take_it_for_a_clean_run(world, tainted):
    world.wire.rewrite("/runs", lambda run: {k: v for k, v in run.items() if k != "branch_of"})
    with pytest.raises(Unavailable, match="too old"):
        tainted.branch().start()
