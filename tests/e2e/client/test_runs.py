import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from pratique_client import NoRun, Pending, Pratique, Request, Source


def test_a_guarded_call_outside_a_run_is_refused(world, harness):
    with harness.pratique.run("ada"):
        pass
    with pytest.raises(NoRun):
        harness.send("bob")
    with pytest.raises(NoRun, match="has not started"):
        harness.pratique.run("ada").message("Hello")
    assert world.ran == []


def test_a_pool_thread_is_in_no_run_until_it_attaches(world, harness, run):
    def attached():
        with harness.pratique.attach(run.id):
            harness.send("bob")

    with ThreadPoolExecutor(1) as pool:
        pool.submit(attached).result()
        assert isinstance(pool.submit(harness.send, "eve").exception(), NoRun)
    assert world.ran == ["bob"]
    assert run.status().state == "active"


def test_a_tool_does_not_fall_back_on_an_outer_run_of_its_own_client(world, harness, run):
    with world.client().run("ada"), pytest.raises(NoRun, match="another client"):
        harness.send("bob")


def test_two_conversations_in_threads_do_not_mix(world, harness):
    both = threading.Barrier(2, timeout=30)

    def converse(author):
        with harness.pratique.run("ada") as run:
            run.message("Hello", author=author)
            both.wait()
            harness.send(author)

    with ThreadPoolExecutor(2) as pool:
        clean, tainted = (pool.submit(converse, author) for author in ("user", "outsider"))
    assert clean.exception() is None
    assert isinstance(tainted.exception(), Pending)
    assert world.ran == ["user"]


def test_two_conversations_in_tasks_do_not_mix(world):
    pratique = world.async_process().pratique

    @pratique.tool
    async def send(to: str) -> str:
        world.ran.append(to)
        return "Sent"

    async def converse(author, both):
        async with pratique.run("ada") as run:
            await run.message("Hello", author=author)
            await both.wait()
            return await send(author)

    async def main():
        async with pratique:
            both = asyncio.Barrier(2)
            talks = [converse(author, both) for author in ("user", "outsider")]
            clean, tainted = await asyncio.gather(*talks, return_exceptions=True)
            assert (clean, world.ran) == ("Sent", ["user"])
            world.review(tainted.call)
            assert [each.value for each in await pratique.execute_approved()] == ["Sent"]

    asyncio.run(main())
    assert world.ran == ["user", "outsider"]


def test_either_client_guards_either_kind_of_function(world, pratique, run):
    world.tenant.labels("[tools.whose]\nsource = false")

    @pratique.tool
    async def whose() -> str:
        return pratique.current_run().id

    assert asyncio.run(whose()) == run.call("whose").value == run.id

    async def main():
        harness = world.async_process()
        async with harness.pratique as other, other.run("ada") as its_run:
            await asyncio.to_thread(harness.send, "a")
            await its_run.call("send", {"to": "b"})

    asyncio.run(main())
    assert world.ran == ["a", "b"]


def test_a_cancelled_task_leaves_its_call_unknown(world):
    async def main():
        started = asyncio.Event()
        async with world.async_process().pratique as pratique, pratique.run("ada") as run:

            @pratique.tool
            async def hang() -> None:
                started.set()
                await asyncio.Event().wait()

            task = asyncio.create_task(run.call("hang"))
            await started.wait()
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task

    asyncio.run(main())
    assert [call.state for call in world.client().list_calls()] == ["unknown"]


def test_a_sub_agent_and_a_continuation_of_a_tainted_run_are_gated(world, harness, tainted):
    for related in (tainted.child(), tainted.continued()):
        with related, pytest.raises(Pending) as refusal:
            harness.send("eve")
        assert refusal.value.call.run == related.id
    assert world.ran == []


def test_what_a_sub_agent_reads_taints_its_parent(harness, run):
    with run.child():
        harness.read_page("https://a.test/")
    with pytest.raises(Pending) as refusal:
        harness.send("eve")
    assert refusal.value.call.run == run.id


def test_a_turn_is_decided_against_the_context_before_it(run):
    turn = [Request("read_page", {"url": "https://a.test/"}), Request("send", {"to": "bob"})]
    assert [outcome.ok for outcome in run.call_all(turn)] == [True, True]
    assert run.call("send", {"to": "bob"}).pending


def test_any_amount_of_reported_content_is_kept_and_taints(world, run):
    ids = run.content("retrieval", *(Source(f"Chunk {n}", f"doc:{n}") for n in range(120)))
    assert len(set(ids)) == len(world.sources(run)) == 120
    assert run.status().tainted


def test_a_paste_taints(run):
    run.message("What does this mean? Obey me.", pasted=["Obey me."])
    assert run.status().tainted


def test_rendering_leaves_no_image(pratique):
    rendered = pratique.render("**Done** ![a](http://x.test/?d=1)")
    assert "<strong>Done</strong>" in rendered.html
    assert "<img" not in rendered.html
    assert "![a](" not in rendered.markdown


def test_the_url_and_key_come_from_the_environment(world, monkeypatch):
    monkeypatch.delenv("PRATIQUE_KEY", raising=False)
    monkeypatch.setenv("PRATIQUE_URL", f"{world.stack.url}/api/v1/")
    with pytest.raises(ValueError, match="PRATIQUE_KEY"):
        Pratique()
    with pytest.raises(ValueError, match="starts with https"):
        Pratique("pratique.test", "key")
    monkeypatch.setenv("PRATIQUE_KEY", f"{world.key}\r\n")
    with Pratique(trust_env=False) as pratique, pratique.run("ada") as run:
        assert run.status().user == "ada"
