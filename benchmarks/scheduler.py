"""The pure scheduler's processor time per step, with replies that arrive at once (a simulation).

python -m benchmarks.scheduler
"""

import time

from manyhop.client.types import Query
from manyhop.engine.access import Scope
from manyhop.engine.coordination import events as ev
from manyhop.engine.coordination.job import Policy, Start
from manyhop.engine.coordination.scheduler import Reply, Scheduler
from manyhop.engine.coordination.state import JobState
from manyhop.engine.reasoning.planning.grammar import parse_plan
from manyhop.engine.reasoning.steps import remedies
from manyhop.engine.reasoning.types import Draft, Finding
from manyhop.engine.reasoning.vote import moot
from manyhop.engine.settings import Settings

PLANS = {
    "chain": "name a\nname b #1\nname c #2",
    "comparison": "name [a|b]\nname c #1\nsame #2",
    "wide": f"name [{'|'.join('abcdefghijklmnopqrst')}]\njoin #1",
}


def ms_per_step(plan: str, jobs: int = 200) -> float:
    """A job's whole cost, its start and end included, over its steps and the direct branch."""
    settings, steps = Settings(), tuple(parse_plan(plan))
    scheduler, policy = Scheduler(settings.scheduler), Policy(settings, remedies, moot)
    replies: dict[ev.Stage, Reply] = {
        "prepare": ev.QuestionReady(question="q", index_version="1"),
        "plan": ev.Plan(steps=steps),
        "step": Finding(value="Brno", confidence=0.7),
        "compose": Draft(status="answered", answer="Brno", explanation="", confidence=0.7),
    }
    limits = {"deadline_s": 9, "max_steps": 64, "context_budget": 9}
    request = ev.JobStarted(query=Query(query="q"), owner="", scope=Scope(), **limits)
    started = time.process_time()
    for _ in range(jobs):
        state = JobState(request, 0)
        instructions = scheduler.start("job", state, policy, 0)
        for each in instructions:
            if isinstance(each, Start) and each.attempt in state.calls:
                reply = replies[state.calls[each.attempt].stage]
                instructions += scheduler.reply("job", each.attempt, reply, 0)
        assert isinstance(state.end, ev.JobComplete)
    return 1000 * (time.process_time() - started) / jobs / (len(steps) + 1)


if __name__ == "__main__":
    for name, plan in PLANS.items():
        print(f"{name}: {ms_per_step(plan):.3f} ms a step")
