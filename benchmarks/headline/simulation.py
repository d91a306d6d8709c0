"""A SIMULATION of what parallel steps and background correction earn when calls do not compete.

The coordinator and the store are the real ones, on a virtual clock. No model runs: the delays and
the rates of doubt below are assumptions about a GPU, not measurements of one.
"""

import math
import random
from typing import Any

from benchmarks.headline.systems import ABLATIONS
from manyhop.learning.evaluation.scoring import percentile
from tests.coordination.simulation import Reply, World, end

ASSUMED = {
    "plan_line_s": 0.04,
    "look_up_s": 0.06,
    "correction_s": 0.25,
    "spread": 0.3,
    "doubted": 0.25,
    "overturned_if_doubted": 0.3,
}
_JOBS = 40
_SHAPES = {
    "2 hops": "name A?\nname B #1?",
    "4 hops": "name A?\nname B #1?\nname C #2?\nname D #3?",
    "comparison": "name A?\nname B?\nsame #1 #2",
    "comparison of chains": "name A?\nname B #1?\nname C?\nname D #3?\nsame #2 #4",
    "six items": "\n".join([*(f"name {item}?" for item in "ABCDEF"), "join #1 #2 #3 #4 #5 #6"]),
}
_VARIANTS = ("full", "serial_steps", "blocking_correction")


class _Scripted(World):
    """A step's fate depends on its job and its id alone, so every variant meets the same."""

    job = 0

    def reply_to(self, task: Any) -> Reply:
        chance = random.Random(f"{self.job} {task.step.id}")
        is_doubted = chance.random() < ASSUMED["doubted"]
        is_overturned = chance.random() < ASSUMED["overturned_if_doubted"]
        slowness = math.exp(chance.gauss(0, ASSUMED["spread"]))
        if task.remedy:
            value = "Beta" if is_overturned else "Alpha"
            return Reply(ASSUMED["correction_s"] * slowness, value, 0.95)
        limits = self.settings.scheduler
        confidence = (limits.soft + limits.hard) / 2 if is_doubted else 0.95
        return Reply(ASSUMED["look_up_s"] * slowness, "Alpha", confidence)


def simulation() -> dict[str, Any]:
    variants = {}
    for variant in _VARIANTS:
        changes = ABLATIONS[variant].get("scheduler", {})
        world = _Scripted(line_s=ASSUMED["plan_line_s"], **changes)
        seconds: dict[str, list[float]] = {"all": []}
        for shape, plan in _SHAPES.items():
            for job in range(_JOBS):
                world.job = job
                log = world.ask(plan, cache=False)
                assert log[-1].data.get("status") == "answered", log[-1].data
                taken, _ = end(log)
                seconds.setdefault(shape, []).append(taken)
                seconds["all"].append(taken)
        variants[variant] = {
            shape: {"p50_s": percentile(times, 50), "p95_s": percentile(times, 95)}
            for shape, times in seconds.items()
        }
    return {"assumed": ASSUMED, "jobs_per_shape": _JOBS, "variants": variants}
