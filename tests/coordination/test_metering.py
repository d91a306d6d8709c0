"""Time-outs, budgets and caches around the calls that stages make, on a virtual clock."""

import asyncio

import pytest

from manyhop.client.types import Query
from manyhop.engine.access import Caller
from manyhop.engine.models.protocols import Generation, Relevance
from manyhop.engine.reasoning.types import Finding, Support
from tests.coordination.simulation import Reply, World, end, log_of, of_type, simulate, timeline
from tests.models.fakes import ScriptedGenerator


class Reranker:
    """A query is the seconds that it takes. With `slots`, calls queue."""

    def __init__(self, slots=100):
        self._slots = asyncio.Semaphore(slots)

    async def rerank(self, pairs):
        async with self._slots:
            await asyncio.sleep(float(pairs[0][0]))
        return [Relevance(0, 7)]


def reranking(*seconds):
    async def step(task, services):
        for each in seconds:
            await services.verifier.rerank([(f"{each:07.2f}", "text")])
        return Finding(value="done", confidence=1)

    return step


def generating(prompt="go", max_tokens=20):
    async def step(task, services):
        request = Generation(prompt=prompt, max_tokens=max_tokens)
        pieces = [piece.text async for piece in services.generator.generate(request)]
        return Finding(value="".join(pieces), confidence=1)

    return step


def test_a_stuck_call_is_cut_and_its_retry_gets_longer():
    replies = {"a": [reranking(0.1, 99), reranking(3)]}
    log = World(replies, verifier=Reranker()).ask("name a")
    assert timeline(log, "tool_retry") == [(2.1, 1)]
    assert [call["outcome"] for call in of_type(log, "tool_call")] == ["ok", "timeout", "ok"]
    assert end(log) == (5.3, "done")


@pytest.mark.parametrize(("tokens", "cut_at", "ending"), [(6, [], 5.4), (19, [(8, 2)], None)])
def test_a_slow_call_that_shows_progress_lives_up_to_the_most(tokens, cut_at, ending):
    def script(request):
        generator.delay_s = 0.9 if request.prompt == "slow" else 0
        return "word " * tokens

    generator = ScriptedGenerator(script)
    world = World({"a": generating(), "b": generating("slow")}, generator=generator, retries=0)
    world.reply_to = lambda task: world.replies[task.text[0]]
    log = world.ask("name a\nname b #1")
    assert timeline(log, "call_failed") == cut_at
    assert ending is None or end(log)[0] == ending
    assert generator.in_flight == 0


def test_a_first_call_may_load_its_model_and_slow_service_scales_the_allowance():
    log = World({"a": reranking(90, 1, 1, 30)}, verifier=Reranker()).ask("name a")
    assert not of_type(log, "tool_retry")


def test_time_spent_queueing_behind_other_jobs_does_not_count():
    replies = {"warm": reranking(0.1)} | {f"q{n}": reranking(0.1) for n in range(60)}

    async def main():
        async with World(replies, verifier=Reranker(slots=1)).coordinator() as coordinator:
            await log_of(coordinator, Query(query="name warm"))
            queries = (Query(query=f"name q{n}") for n in range(60))
            return await asyncio.gather(*(log_of(coordinator, query) for query in queries))

    logs = simulate(main())
    assert not any(of_type(log, "tool_retry") for log in logs)
    assert end(logs[-1]) == (6.1, "done")


def test_a_hung_replica_is_cut_even_while_others_answer():
    replies = {"a": [reranking(0.1, 999), reranking(0.1)], "busy": reranking(*[0.1] * 300)}
    stuck, _ = World(replies, verifier=Reranker()).ask("name a", "name busy")
    assert 8 <= timeline(stuck, "tool_retry")[0][0] <= 10.2


def test_tokens_are_counted_by_role_and_calls_carry_the_jobs_priority():
    generator = ScriptedGenerator("one two three")
    replies = {"a": generating("four words of prompt"), "b": reranking(0, 0)}
    log = World(replies, generator=generator, verifier=Reranker()).ask("name a\nname b\njoin #1 #2")
    usage = log[-1].data["usage"]
    assert (usage["generator_calls"], usage["prompt_tokens"], usage["completion_tokens"]) == (
        1,
        4,
        3,
    )
    assert usage["model_tokens"] == {"generator": [4, 3], "reranker": [14, 0]}
    assert generator.requests[0].affinity == log[0].job_id
    assert 0 < generator.requests[0].priority < 1000


def test_calls_that_would_overspend_together_are_refused_before_they_are_sent():
    generator = ScriptedGenerator("word " * 20, delay_s=0.1)
    world = World({"a": generating(), "b": generating()}, generator=generator)
    log = world.ask("name a\nname b\njoin #1 #2", context_budget=30)
    assert len(generator.requests) == 1
    assert of_type(log, "policy_violation")[0]["overflow_tokens"] == 12
    assert log[-1].data["status"] == "partial"


def test_equal_steps_in_flight_are_computed_once_unless_the_cache_is_off():
    world = World()
    world.ask("name a\nname b #1", "name x\nname a\njoin #1 #2", Query(query="name a", cache=False))
    assert sorted(task.text for task in world.tasks) == ["a", "a", "b A", "x"]


def test_shared_work_goes_on_until_its_last_waiter_leaves():
    async def main(world):
        async with world.coordinator() as coordinator:
            jobs = [asyncio.create_task(log_of(coordinator, Query(query="name a"))) for _ in "12"]
            running = []
            for job in jobs:
                await asyncio.sleep(1)
                job.cancel()
                await asyncio.sleep(0.01)
                running.append(world.running)
            return running

    assert simulate(main(World({"a": Reply(9, "A")}))) == [1, 0]


def test_a_cached_step_is_not_used_for_other_groups_filters_or_index_versions():
    async def main(world):
        async with world.coordinator() as coordinator:

            async def computed(text="a", groups=(), **fields):
                before = len(world.tasks)
                caller = Caller(name="ann", groups=groups)
                await coordinator.answer(Query(query=f"name {text}", **fields), caller)
                return len(world.tasks) > before

            assert await computed() and not await computed()
            assert await computed(groups=("hr",))
            assert await computed(filter={"year": 2024})
            assert await computed(collection="other")
            world.version = "2"
            assert await computed() and not await computed()
            assert all([await computed(f"filler {n}") for n in range(5)])
            assert await computed()

    simulate(main(World(cache_entries=5)))


def test_a_passage_deleted_while_the_job_runs_is_looked_up_again_and_blanked():
    async def quoting(task, services):
        place = {"document_id": "memo", "passage_id": "memo#0", "source": "", "location": ""}
        return Finding(value="60", confidence=1, supports=(Support(**place, quote="It is 60."),))

    async def deleting(task, services):
        world.version, world.deleted = "2", {"memo#0"}
        return Finding(value="stale", confidence=1)

    world = World({"a": [quoting, Reply(1, None)], "b 60": deleting}, remedies=())
    log = world.ask("name a\nname b #1")
    assert log[-1].data["status"] == "not_found"
    assert "It is 60." not in str(world.jobs.events(log[0].job_id))
