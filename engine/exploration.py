"""The settings that make up a policy, and epsilon-greedy trials of them on users' jobs."""

import json
import math
import random
from collections.abc import Iterator, Mapping
from operator import attrgetter
from typing import NamedTuple

from manyhop.engine.overrides import Overrides
from manyhop.engine.settings import Settings

Policy = dict[str, float]


class Knob(NamedTuple):
    least: float
    most: float
    step: float


KNOBS = {
    # Every search
    "reasoning.rerank_depth": Knob(4, 20, 2),
    # Look-ups
    "reasoning.read_depth": Knob(1, 5, 1),
    "reasoning.read_margin": Knob(3.0, 11.0, 1.0),
    "scheduler.soft": Knob(0.2, 0.7, 0.05),
    "scheduler.hard": Knob(0.0, 0.4, 0.05),
    # The direct branch
    "reasoning.direct_seeds": Knob(1, 5, 1),
    "reasoning.direct_pairs": Knob(1, 4, 1),
    # Planning and composing
    "planner.complex_threshold": Knob(0.2, 0.8, 0.1),
    "reasoning.abstain_below": Knob(0.0, 0.6, 0.05),
}


class Tally(NamedTuple):
    jobs: int
    mean_credit: float


def policy_of(settings: Settings) -> Policy:
    return {name: attrgetter(name)(settings) for name in KNOBS}


def arm_of(policy: Policy) -> str:
    """What a policy's tally is kept under."""
    return json.dumps({name: float(value) for name, value in policy.items()}, sort_keys=True)


def _neighbours(policy: Policy) -> Iterator[Policy]:
    for name, knob in KNOBS.items():
        for value in (policy[name] - knob.step, policy[name] + knob.step):
            changed = policy | {name: round(value, 4)}
            is_ordered = changed["scheduler.hard"] <= changed["scheduler.soft"]
            if knob.least <= changed[name] <= knob.most and is_ordered:
                yield changed


def explored(
    live: Overrides, settings: Settings, tallies: Mapping[str, Tally], chance: random.Random
) -> Overrides:
    """Mostly the live policy; otherwise its most promising neighbour, a new one counting extra."""
    if chance.random() >= settings.evaluation.exploration:
        return live
    policy = policy_of(live.applied(settings))
    usual = tallies.get(arm_of(policy), Tally(0, 0.0)).mean_credit

    def promise(neighbour: Policy) -> tuple[float, float]:
        jobs, credit = tallies.get(arm_of(neighbour), Tally(0, usual))
        return credit + settings.evaluation.novelty_bonus / math.sqrt(1 + jobs), chance.random()

    return live.changed({}, max(_neighbours(policy), key=promise, default={}))
