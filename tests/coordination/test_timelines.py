"""Exact timelines of the scheduler, on a virtual clock."""

import asyncio

import pytest

from manyhop.client.types import Query
from manyhop.engine.coordination.events import PlanPartial
from manyhop.engine.errors import BadInput, Unavailable
from manyhop.engine.reasoning.types import DIRECT, PLANNER, Finding, Step, Support
from tests.coordination.simulation import Reply, World, end, log_of, of_type, simulate, timeline

CHAIN = "name a\nname b #1\nname c #2"


def test_a_diamond_runs_its_sides_together():
    log = World({"c A": Reply(3, "C")}).ask("name a\nname b #1\nname c #1\nname d #2 #3")
    assert timeline(log, "step_started") == [(0, 1), (1, 2), (1, 3), (4, 4)]
    assert end(log) == (5, "D B A C")


def test_a_step_waits_for_its_own_inputs_and_not_for_a_wave():
    log = World({"slow": Reply(5, "S")}).ask("name slow\nname a\nname b #2\njoin #1 #3")
    assert timeline(log, "step_started") == [(0, 1), (0, 2), (1, 3), (5, 4)]


def test_a_step_starts_when_its_line_is_written_and_the_direct_branch_before_that():
    log = World(line_s=2, direct_branch=True).ask("name a\nname b #1")
    assert timeline(log, "step_started") == [(0, DIRECT), (2, 1), (4, 2)]


@pytest.mark.parametrize(
    ("confidence", "deadline_s", "started"),
    [(0.9, 100, [1, 2]), (0.5, 100, [1, 2, DIRECT]), (0.9, 7, [DIRECT, 1, 2])],
)
def test_the_direct_branch_goes_last_and_only_for_a_doubt_or_a_near_deadline(
    confidence, deadline_s, started
):
    def moot(outcome):
        finding = outcome.steps[-1].finding
        return {DIRECT} if outcome.goal and finding and finding.confidence > 0.8 else set()

    replies = {"a": Reply(1, "A", confidence)}
    world = World(replies, line_s=2, moot=moot, direct_branch=True, direct_last=True)
    log = world.ask("name a\nname b #1", deadline_s=deadline_s)
    assert [step for _, step in timeline(log, "step_started")] == started


def test_the_direct_branch_starts_once_the_route_is_simple():
    class Routed(World):
        async def plan(self, ready, services, report):
            report(PlanPartial(steps=(), route="simple"))
            return await super().plan(ready, services, lambda partial: None)

    log = Routed({}, line_s=2, direct_branch=True, direct_last=True).ask("name a")
    assert timeline(log, "step_started") == [(0, DIRECT), (2, 1)]


def test_dependants_go_on_under_a_doubted_value_and_inherit_the_doubt():
    replies = {"a": Reply(1, "A", 0.35), ("a", "rewrite"): Reply(5, "other", 0.33)}
    log = World(replies).ask(CHAIN)
    assert timeline(log, "step_started") == [(0, 1), (1, 2), (2, 3)]
    assert timeline(log, "answer_draft") == [(3, None), (6, None)]
    assert end(log) == (6, "C B A")
    assert {(s["state"], s["confidence"]) for s in log[-1].data["steps"][:3]} == {
        ("doubtful", 0.35)
    }


def test_a_confirmed_value_lifts_its_dependants_without_running_them_again():
    log = World({"a": Reply(1, "A", 0.35), ("a", "rewrite"): Reply(5, "a", 0.8)}).ask(CHAIN)
    assert len(timeline(log, "step_started")) == 3
    assert log[-1].data["confidence"] == 0.8


def test_an_overturn_reruns_only_descendants():
    replies = {"a": Reply(1, "A", 0.35), ("a", "rewrite"): Reply(1.5, "Z")}
    log = World(replies).ask(f"{CHAIN}\nname x\njoin #3 #4")
    assert timeline(log, "step_invalidated") == [(2.5, 3), (2.5, 2)]
    assert timeline(log, "step_started")[4:] == [(2.5, 2), (3.5, 3), (4.5, 5)]
    assert end(log) == (4.5, "C B Z; X")


def test_a_late_reply_is_ignored():
    async def deaf_to_cancellation(task, services):
        with pytest.raises(asyncio.CancelledError):
            await asyncio.sleep(9)
        await asyncio.sleep(0.5)
        return Finding(value="stale", confidence=1)

    replies = {
        "a": Reply(1, "A", 0.35),
        ("a", "rewrite"): Reply(1, "Z"),
        "b A": deaf_to_cancellation,
    }
    log = World(replies).ask("name a\nname b #1", cache=False)
    assert timeline(log, "step_verified") == [(1, 1), (3, 2)]
    assert end(log) == (3, "B Z")


@pytest.mark.parametrize(
    ("confidence", "settings", "second_starts", "ending"),
    [
        (0.2, {}, [], (3, None)),
        (0.2, {"pruning": False}, [(3, 2)], (4, "B A")),
        (0.35, {"background_correction": False}, [(3, 2)], (4, "B A")),
    ],
)
def test_dependants_wait_for_every_remedy(confidence, settings, second_starts, ending):
    world = World({"a": Reply(1, "A", confidence)}, remedies=("rewrite", "reread"), **settings)
    log = world.ask("name a\nname b #1")
    assert [task.remedy for task in world.tasks[:3]] == [None, "rewrite", "reread"]
    assert timeline(log, "step_started")[1:] == second_starts
    assert end(log) == ending


def test_a_remedy_is_not_tried_again_after_recomputation():
    doubted = Reply(1, "B", 0.35)
    replies = {
        "a": Reply(1, "A", 0.35),
        ("a", "rewrite"): Reply(4, "Z"),
        "b A": doubted,
        "b Z": doubted,
    }
    log = World(replies).ask("name a\nname b #1")
    assert timeline(log, "correction_started") == [(1, 1), (2, 2)]
    assert end(log) == (6, "B")


def test_two_corrections_run_at_once_and_those_that_block_go_first():
    doubts = {"a": 0.35, "b": 0.35, "c": 0.35, "d": 0.1}
    replies = {k: Reply(1 + n / 10, k, doubt) for n, (k, doubt) in enumerate(doubts.items())}
    logs = World(replies).ask(*(f"name {k}" for k in doubts))
    assert [timeline(log, "correction_started")[0][0] for log in logs] == [1, 1.1, 2.1, 2]


def test_a_wide_plan_does_not_starve_a_small_one():
    wide = f"name [{'|'.join(f'w{n}' for n in range(20))}]\njoin #1"
    first, second = World(max_total_steps=9).ask(wide, CHAIN)
    assert [at for at, _ in timeline(first, "step_started")] == [0] * 8 + [1] * 8 + [2] * 4 + [3]
    assert timeline(second, "step_started") == [(0, 1), (1, 2), (2, 3)]


def test_a_scarce_slot_goes_to_the_job_nearest_its_end_and_last_to_evaluation():
    async def main():
        async with World(max_total_steps=1).coordinator() as coordinator:
            jobs = [("name first", 0), ("name evaluation", 1), (CHAIN, 0), ("name short", 0)]
            logs = (log_of(coordinator, Query(query=q), priority=p) for q, p in jobs)
            return await asyncio.gather(*logs)

    assert [end(log)[0] for log in simulate(main())] == [1, 6, 5, 2]


@pytest.mark.parametrize(
    ("settings", "starts"),
    [
        ({"evaluation_yields_s": 0}, [0, 1, 2, 2, 2, 3]),
        ({"evaluation_yields_s": 0.5}, [0, 1, 2, 3, 3, 4]),
        ({"evaluation_calls": 2}, [0, 0, 1, 1, 2, 3]),
    ],
)
def test_evaluation_makes_few_calls_while_a_person_waits_and_just_after(settings, starts):
    async def main():
        async with World({"slow": Reply(2, "S")}, **settings).coordinator() as coordinator:
            jobs = [("name slow", 0), ("name [a|b|c|d|e]\njoin #1", 1)]
            logs = (log_of(coordinator, Query(query=q), priority=p) for q, p in jobs)
            return await asyncio.gather(*logs)

    _, evaluation = simulate(main())
    assert [at for at, _ in timeline(evaluation, "step_started")] == starts


def test_one_running_step_makes_a_plan_sequential():
    log = World(max_running_steps=1).ask("name [a|b|c]\njoin #1")
    assert timeline(log, "step_started") == [(0, 1), (1, 2), (2, 3), (3, 4)]


def test_a_step_with_no_value_prunes_its_dependants_but_operators_still_run():
    log = World({"a": Reply(1, None)}, remedies=()).ask(f"{CHAIN}\nname x\njoin #3 #4")
    assert timeline(log, "step_pruned") == [(1, 1), (1, 2), (1, 3)]
    assert end(log) == (1, "X")


def test_a_for_each_looks_up_every_member_together_and_gathers_them():
    replies = {"all": Reply(1, ["p", "q #1"]), "fee p": Reply(1, "3"), "fee q #1": Reply(2, "4")}
    world = World(replies)
    log = world.ask("list all\nnumber fee #1\nsum #2")
    assert timeline(log, "step_started") == [(0, 1), (1, 201), (1, 202), (3, 3)]
    assert [task.inputs[0].finding.value for task in world.tasks[1:]] == ["p", "q #1"]
    assert end(log) == (3, "7")


def test_an_overturned_member_is_gathered_again_without_rerunning_the_others():
    replies = {"all": Reply(1, ["p", "q"]), "fee p": Reply(1, "3"), "fee q": Reply(1, "4", 0.35)}
    log = World(replies | {("fee q", "rewrite"): Reply(1, "40")}).ask(
        "list all\nnumber fee #1\nsum #2"
    )
    assert [id for _, id in timeline(log, "step_started")] == [1, 201, 202, 3, 3]
    assert end(log) == (3, "43")


def test_a_total_over_a_list_that_was_cut_short_is_partial():
    replies = {"all": Reply(1, ["p", "q"]), "fee p": Reply(1, "3")}
    answer = World(replies, max_fan_out=1).ask("list all\nnumber fee #1\nsum #2")[-1].data
    assert answer["status"] == "partial"
    assert "for one list" in answer["explanation"]


def test_a_total_that_lacks_a_member_is_partial_and_names_it():
    replies = {"all": Reply(1, ["p", "q"]), "fee p": Reply(1, "3"), "fee q": Reply(1, None)}
    answer = World(replies).ask("list all\nnumber fee #1\nsum #2")[-1].data
    assert (answer["status"], answer["answer"]) == ("partial", "3")
    assert "nothing was found for q" in answer["explanation"]


def test_work_that_cannot_change_the_answer_is_cancelled():
    def moot(outcome):
        return {PLANNER, 1, 2} if outcome.steps[DIRECT].state == "accepted" else set()

    log = World({"direct": Reply(1.5, "D")}, line_s=1, moot=moot, direct_branch=True).ask(CHAIN)
    assert timeline(log, "step_skipped") == [(1.5, 1), (1.5, PLANNER)]
    assert end(log) == (1.5, "D")
    assert not log[-1].data["degraded"]


def test_a_correction_that_cannot_change_the_answer_is_cancelled():
    def moot(outcome):
        return {1} if outcome.steps[DIRECT].state == "accepted" else set()

    replies = {"direct": Reply(2, "A"), "a": Reply(1, "A", 0.35), ("a", "rewrite"): Reply(9, "Z")}
    log = World(replies, moot=moot, direct_branch=True).ask("name a")
    assert timeline(log, "correction_cancelled") == [(2, 1)]
    assert end(log) == (2, "A")


def test_skipped_work_comes_back_when_the_value_behind_the_skip_is_overturned():
    def moot(outcome):
        finding = outcome.steps[1].finding
        return {DIRECT} if finding and finding.value == "A" else set()

    replies = {"direct": Reply(3, "D"), "a": Reply(1, "A", 0.35), ("a", "rewrite"): Reply(1, "Z")}
    log = World(replies, moot=moot, direct_branch=True).ask("name a")
    assert timeline(log, "step_started") == [(0, DIRECT), (0, 1), (2, DIRECT)]


@pytest.mark.parametrize("most", [1, 2])
def test_a_job_stops_exactly_at_its_step_limit_whatever_the_direct_branch_found(most):
    world = World({"direct": Reply(0.1, "D")}, line_s=0.1, direct_branch=True)
    log = world.ask(CHAIN, max_steps=most)
    assert [id for _, id in timeline(log, "step_started")] == list(range(most + 1))
    assert (log[-1].data["status"], log[-1].data["answer"]) == ("partial", None)
    assert f"limit of {most} step" in world.outcomes[-1].limit


def test_a_plan_that_just_fits_the_step_limit_is_answered():
    assert World().ask(CHAIN, max_steps=3)[-1].data["status"] == "answered"


def test_the_deadline_yields_what_was_found():
    world = World()
    log = world.ask(CHAIN, deadline_s=1.5)
    assert end(log) == (1.5, None)
    assert log[-1].data["status"] == "partial"
    assert [s["answer"] for s in log[-1].data["steps"][:3]] == ["A", None, None]


def test_an_answer_whose_correction_outlasts_the_deadline_is_partial():
    log = World({"a": Reply(1, "A", 0.35), ("a", "rewrite"): Reply(9, "Z")}).ask(
        "name a", deadline_s=2
    )
    assert end(log) == (2, "A")
    assert log[-1].data["status"] == "partial"


def test_a_composer_that_hangs_cannot_outlast_the_deadline():
    world = World()
    world.stages = world.stages._replace(compose=lambda *_: asyncio.sleep(99))
    assert end(world.ask("name a", deadline_s=2)) == (2.5, None)


def test_a_failed_call_is_retried_after_ever_longer_waits():
    down = Reply(0, Unavailable("the index is down"))
    log = World({"a": [down, down, Reply(1, "A")]}).ask("name a")
    assert timeline(log, "step_started") == [(0, 1), (0.2, 1), (0.8, 1)]
    assert [retry["retry"] for retry in of_type(log, "tool_retry")] == [1, 2]
    assert end(log) == (1.8, "A")


def test_a_job_whose_services_are_down_is_an_error_and_never_not_found():
    log = World({"a": Reply(0, Unavailable("the index is down"))}).ask(CHAIN)
    assert log[-1].data == {"error_code": "UNAVAILABLE", "message": "the index is down"}


@pytest.mark.parametrize("broken", ["b A", ("b A", "rewrite")])
def test_a_failure_half_way_is_partial_and_never_not_found(broken):
    replies = {"b A": Reply(1, None)} | {broken: Reply(0, Unavailable("the reader is down"))}
    answer = World(replies).ask(CHAIN)[-1].data
    assert answer["status"] == "partial"
    assert "the reader is down" in answer["explanation"]


def test_a_failed_correction_leaves_the_answer_standing():
    replies = {"a": Reply(1, "A", 0.35), ("a", "rewrite"): Reply(0, Unavailable("no generator"))}
    answer = World(replies).ask("name a")[-1].data
    assert (answer["status"], answer["answer"]) == ("answered", "A")
    assert answer["warnings"] == ["a correction of step 1 failed: no generator"]


def test_bad_input_is_not_retried_and_a_foreign_error_is_not_shown():
    assert not of_type(World({"a": Reply(0, BadInput("no"))}).ask("name a"), "tool_retry")
    log = World({"a": Reply(0, KeyError("a secret passage"))}).ask("name a")
    assert end(log)[1] == "INTERNAL"
    assert "secret" not in str(log)


def test_a_policy_that_raises_fails_its_job_alone():
    def moot(outcome):
        return 1 / 0 if outcome.question == "name bad" else set()

    assert [end(log) for log in World(moot=moot).ask("name bad", CHAIN)] == [
        (1, "INTERNAL"),
        (3, "C B A"),
    ]


def following_up(world, wanted):
    """Each draft asks for the step that `wanted` makes of the number of steps so far."""

    async def compose(outcome, services):
        step = Step(id=0, kind="lookup", text=wanted(len(outcome.steps)))
        return (await world.compose(outcome, services)).model_copy(update={"follow_up": (step,)})

    world.stages = world.stages._replace(compose=compose)
    return world.ask("name a")


def test_follow_up_search_stops_when_the_model_repeats_its_query():
    log = following_up(World({"a": Reply(1, None)}, remedies=()), lambda n: "A")
    assert timeline(log, "step_started") == [(0, 1)]
    assert log[-1].data["status"] == "not_found"


def test_follow_up_search_stops_once_a_hop_adds_nothing():
    async def quoting(task, services):
        place = dict.fromkeys(("document_id", "passage_id", "source", "location"), "x")
        quote = "old news" if task.text in ("more 3", "more 4") else task.text
        return Finding(value="v", confidence=1, supports=(Support(**place, quote=quote),))

    world = World({f"more {n}": quoting for n in range(9)}, max_follow_ups=8)
    log = following_up(world, lambda n: f"more {n}")
    assert [step["text"] for step in of_type(log, "step_started")] == [
        "a",
        *(f"more {n}" for n in (2, 3, 4)),
    ]


def test_each_job_records_its_own_routing_plan():
    plain, open_ended = World().ask("name a", "explain a", context_budget=1000)
    budgets = [
        {stage["name"]: stage["budget_tokens"] for stage in of_type(log, "routing")[0]["stages"]}
        for log in (plain, open_ended)
    ]
    assert "synthesis" not in budgets[0]
    assert (budgets[0]["reading"], budgets[1]["reading"], budgets[1]["synthesis"]) == (
        1000,
        250,
        1000,
    )


def test_a_multi_hop_route_that_ends_after_one_hop_is_a_violation():
    short, whole = World({"b X": Reply(1, None)}).ask("name x\nname b #1", CHAIN)
    assert [event.data["policy"] for event in short if event.policy_violation] == ["too_few_hops"]
    assert not of_type(whole, "policy_violation")
