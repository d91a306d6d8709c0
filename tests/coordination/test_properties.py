"""What holds for any graph, delays and failures."""

import dataclasses
import random

from hypothesis import given, settings
from hypothesis import strategies as st

from manyhop.client.types import Query
from manyhop.engine.coordination.events import Plan
from manyhop.engine.coordination.journal import from_wire, replay
from manyhop.engine.coordination.state import JobState, fold
from manyhop.engine.errors import Unavailable
from manyhop.engine.reasoning.planning.grammar import parse_plan
from tests.coordination.simulation import Reply, World, of_type, resumed_from


def random_plan(rng):
    lines = []
    for n in range(1, rng.randint(1, 6) + 1):
        inputs = " ".join(f"#{k}" for k in rng.sample(range(1, n), min(n - 1, rng.randint(0, 2))))
        kind = rng.choice(["name", "name", "name", "list", "join" if inputs else "name"])
        lines.append(f"join {inputs}" if kind == "join" else f"{kind} s{n}({inputs})")
    return "\n".join(lines)


class RandomWorld(World):
    """A value spells out what it was computed from, so a stale input shows in the answer."""

    def __init__(self, seed, calm=False):
        self.seed, self.calm, self.rng = seed, calm, random.Random(seed)
        pick = self.rng.choice
        super().__init__(
            line_s=pick([0, 0.3]),
            remedies=("rewrite", "reread"),
            moot=None if calm else self.random_moot,
            direct_branch=pick([True, False]),
            direct_last=pick([True, False]),
            background_correction=pick([True, True, False]),
            pruning=pick([True, True, False]),
            max_running_steps=pick([1, 2, 8]),
            max_total_steps=pick([2, 256]),
            retries=1,
            lease_s=100,
        )

    def random_moot(self, outcome):
        rng = random.Random(f"{self.seed} {[solved.state for solved in outcome.steps]}")
        return {n for n in range(-1, 7) if rng.random() < 0.02}

    async def plan(self, ready, services, report):
        plan = await super().plan(ready, services, report)
        fate = "sound" if self.calm else self.rng.choice(["down", "repaired", *["sound"] * 4])
        if fate == "down":
            raise Unavailable("the planner is down")
        return Plan(steps=parse_plan(random_plan(self.rng))) if fate == "repaired" else plan

    def reply_to(self, task):
        delay_s = self.rng.choice([0, 0.1, 0.5, 2])
        if not self.calm and self.rng.random() < 0.15:
            return Reply(delay_s, Unavailable("down"))
        rng = random.Random(f"{self.seed} {task.step.id} {task.remedy}")
        value = f"{'direct' if task.step.id == 0 else task.text}{rng.choice('xy')}"
        if task.step.expects == "list":
            value = [f"{value}{n}" for n in range(rng.randint(1, 2))]
        confidence = rng.choice([0.9, 0.9] + [0.35, 0.35, 0.1] * (not self.calm))
        return Reply(delay_s, None if rng.random() < 0.08 else value, confidence)


def summary(state):
    """All of the state. Times are left out, since the store keeps them to the microsecond."""
    nodes = {n: dataclasses.replace(node, tries=None) for n, node in state.nodes.items()}
    calls = {n: dataclasses.replace(call, started=0) for n, call in state.calls.items()}
    copy = dataclasses.replace(state, started=0, stages=None, nodes=nodes, calls=calls)
    return repr(dataclasses.replace(copy, tried=sorted(state.tried), counted=sorted(state.counted)))


def assert_nothing_rests_on_an_overturned_value(state):
    for node in state.nodes.values():
        if node.usable and node.step.kind == "lookup":
            values = {n: state.nodes[n].finding.value for n in node.step.depends_on}
            assert node.finding.value.startswith(node.step.resolved(values))
        if node.usable and node.step.kind == "for_each":
            children = [state.nodes[n] for n in node.children]
            assert all(c.finding.value[:6] in node.finding.value for c in children if c.usable)
        if node.usable and node.step.kind == "operator":
            inputs = [state.nodes[n] for n in node.step.depends_on]
            known = "; ".join(n.finding.value for n in inputs if n.usable)
            assert all(part in known for part in node.finding.value.split("; "))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 10**6))
def test_every_job_ends_once_from_current_values_and_replays_from_any_prefix(seed):
    world, live, apply = RandomWorld(seed), {}, JobState.apply

    def watched(state, event, at):
        apply(state, event, at)
        live.setdefault(state.request.query.context_budget, []).append(summary(state))

    pick = world.rng.choice
    queries = [
        Query(
            query=random_plan(world.rng),
            context_budget=n,
            deadline_s=pick([None, None, 1, 3]),
            max_steps=pick([None, None, 2]),
            cache=pick([True, False]),
        )
        for n in (1, 2)
    ]
    JobState.apply = watched
    try:
        logs = world.ask(*queries)
    finally:
        JobState.apply = apply

    for query, log in zip(queries, logs, strict=True):
        assert [event.id for event in log] == list(range(1, len(log) + 1))
        assert [event.is_last for event in log] == [False] * (len(log) - 1) + [True]
        assert log[-1].data.get("error_code") != "INTERNAL"
        assert query.deadline_s or not of_type(log, "deadline_reached")
        stored = world.jobs.events(log[0].job_id)
        state = fold([(from_wire(stored[0]), 0)])
        for event, expected in zip(stored[1:], live[query.context_budget], strict=True):
            state.apply(from_wire(event), 0)
            assert summary(state) == expected
        assert not state.calls
        assert_nothing_rests_on_an_overturned_value(state)
        if answer := log[-1].data.get("answer"):
            assert answer in [node.finding.value for node in state.nodes.values() if node.usable]


@settings(derandomize=True, max_examples=8, deadline=None)
@given(st.integers(0, 10**6), st.booleans())
def test_another_coordinator_finishes_a_job_from_any_prefix_of_its_log(seed, calm):
    world = RandomWorld(seed, calm)
    log = world.ask(random_plan(world.rng))
    for cut in range(1, len(log)):
        other = RandomWorld(seed, calm)
        whole = resumed_from(other, log[:cut])
        assert whole[-1].is_last and whole[-1].data.get("error_code") != "INTERNAL"
        assert not of_type(whole, "deadline_reached")
        assert_nothing_rests_on_an_overturned_value(replay(whole))
        if calm:
            assert whole[-1].data["answer"] == log[-1].data["answer"]
            done = {data["step_id"] for data in of_type(log[:cut], "step_verified")}
            assert not done & {task.step.id for task in other.tasks if not task.remedy}
