"""Fitting the thresholds that act on the verifier's confidences, and the routing threshold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from manyhop.engine.errors import BadInput
from manyhop.engine.verification.model import Weights
from manyhop.learning.verifier.collect import LabelledJob
from manyhop.learning.verifier.fit import RIGHT, answers

MIN_WRONG_PRUNED = 0.5
MAX_USEFUL_PRUNED = 0.11

MIN_STEPS = 5
"""Of the right ones, and of the wrong ones. Fewer give arbitrary thresholds."""

_GRID = [round(n / 100, 2) for n in range(1, 100)]


class Thresholds(NamedTuple):
    soft: float
    hard: float
    routing: float | None
    """None if no question has a gold plan."""
    fence: float
    """Q1 - 1.5 IQR of the right steps' confidences; `soft` unless the sweep did better."""
    wrong_pruned: float
    useful_pruned: float
    """Of the steps below `soft` in jobs that ended right."""


class _Step(NamedTuple):
    confidence: float
    right: bool
    job_right: bool


def _share(flags: Sequence[bool]) -> float:
    return sum(flags) / len(flags) if flags else 0.0


def fit_thresholds(jobs: Sequence[LabelledJob], weights: Weights) -> Thresholds:
    """Raises BadInput unless the jobs have enough right and wrong steps."""
    steps = []
    for job in jobs:
        for step in (step for step in job.steps if step.branch == "lookup"):
            confidence, label = answers(step, weights.heads["lookup"])[0]
            steps.append(_Step(confidence, label >= RIGHT, job.right and not step.swapped))
    right = [step.confidence for step in steps if step.right]
    wrong = [step.confidence for step in steps if not step.right]
    if min(len(right), len(wrong)) < MIN_STEPS:
        raise BadInput(f"fitting thresholds needs {MIN_STEPS} right and {MIN_STEPS} wrong steps")

    def separation(threshold: float) -> float:
        return _share([c >= threshold for c in right]) + _share([c < threshold for c in wrong])

    q1, q3 = np.percentile(right, [25, 75])
    fence = round(max(float(q1 - 1.5 * (q3 - q1)), 0.0), 2)
    soft = max([fence, *_GRID], key=separation)
    useful = [s.confidence for s in steps if s.confidence < soft and s.right and s.job_right]

    def pruned(confidences: Sequence[float], threshold: float) -> float:
        return _share([confidence < threshold for confidence in confidences])

    # The lowest that prunes enough; if none may, the highest that spares the useful steps.
    allowed = [t for t in (0.0, *_GRID) if t <= soft and pruned(useful, t) <= MAX_USEFUL_PRUNED]
    hard = next((t for t in allowed if pruned(wrong, t) >= MIN_WRONG_PRUNED), allowed[-1])
    return Thresholds(soft, hard, _routing(jobs), fence, pruned(wrong, hard), pruned(useful, hard))


def _routing(jobs: Sequence[LabelledJob]) -> float | None:
    """The threshold on P(complex) that agrees most with the gold plans; of equals, nearest 0.5."""
    known = [(j.complex_probability, j.hops > 1) for j in jobs if j.hops]

    def agreement(threshold: float) -> tuple[int, float]:
        agreed = sum((p >= threshold) == is_complex for p, is_complex in known if p is not None)
        return agreed, -abs(threshold - 0.5)

    return max(_GRID, key=agreement) if known else None
