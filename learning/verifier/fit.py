"""Fitting the verifier's weights, and refusing those that rank badly."""

from collections.abc import Sequence
from typing import get_args

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from manyhop.engine.errors import BadInput
from manyhop.engine.verification.model import Branch, Head, Weights
from manyhop.learning.verifier.collect import Fate, LabelledJob, LabelledStep

MIN_PAIR_ACCURACY = 0.8
RIGHT = 0.5
"""An option whose F1 against the gold answer is at least this is right."""

_MIN_EACH = 10
_PENALTY = 1.0
# Features whose direction is known. Holding them to it keeps a small set from teaching nonsense.
_FOR = (
    "relevance", "lead", "titled", "coverage", "pair_relevance", "margin", "doubt", "sure",
    "first", "clear", "agreement", "sentence_coverage", "best_name", "worst_name", "whole_names",
    "near_name", "title_asked", "header_asked", "chosen", "contradicts", "link", "row_subject",
)  # fmt: skip
# The reader makes these mistakes on labelled sets too seldom to weigh them.
_AT_MOST = {"all_echo": -2.0, "wrong_type": -2.0, "is_label": -2.0}
_AGAINST = (
    "irrelevance", "behind", "other_titled", "coverage_behind", "rarest_absent", "lag",
    "look_alike", "wrong_entity", "other_code", "missing_code", "near_look_alike", "other_row",
    "other_header_asked", "vague_type", "person_unlike", "twins", "own_look_alike",
    "repeats_ancestor", "long_name", "bare_year", "is_long_document_title",
    "entails", "answered",
)  # fmt: skip


def steps_of(jobs: Sequence[LabelledJob], branch: Branch) -> list[LabelledStep]:
    return [step for job in jobs for step in job.steps if step.branch == branch]


def fit_head(steps: Sequence[LabelledStep]) -> Head | None:
    """None if there are too few right or wrong options to fit.

    It maximises the probability of each step's right options, or of "none" if it has none.
    """
    options = [option for step in steps for option in step.options]
    labels = np.array([option.label for option in options])
    if min((labels >= RIGHT).sum(), (labels < RIGHT).sum()) < _MIN_EACH:
        return None
    names = sorted(options[0].features)
    rows = np.array([[option.features[name] for name in names] for option in options])
    centres = rows[labels >= RIGHT].mean(axis=0)
    rows = np.column_stack([rows - centres, np.ones(len(rows))])
    owner = np.repeat(np.arange(len(steps)), [len(step.options) for step in steps])
    # Partly right wordings count for little, so that the exact one comes first.
    credit = np.where(labels >= RIGHT, labels**3, 0)
    unanswered = np.bincount(owner, credit) == 0

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        odds = np.exp(np.clip(rows @ weights, -40, 40))
        total, right = np.bincount(owner, odds) + 1, np.bincount(owner, odds * credit) + unanswered
        slope = odds / total[owner] - odds * credit / right[owner]
        value = np.log(total / right).sum() + _PENALTY / 2 * weights[:-1] @ weights[:-1]
        return value, slope @ rows + _PENALTY * np.append(weights[:-1], 0)

    bounds = [*map(_bounds, names), (None, None)]
    *weights, bias = minimize(loss, np.zeros(rows.shape[1]), jac=True, bounds=bounds).x.round(3)
    kept = [n for n, weight in enumerate(weights) if weight]
    return Head(
        bias=bias,
        weights={names[n]: weights[n] for n in kept},
        centres={names[n]: round(centres[n], 3) for n in kept},
    )


def _bounds(name: str) -> tuple[float | None, float | None]:
    name = name.partition(".")[2]
    return (0 if name in _FOR else None), _AT_MOST.get(name, 0 if name in _AGAINST else None)


def answers(step: LabelledStep, head: Head) -> list[tuple[float, float]]:
    """The confidence and the label of each different answer, the most confident first."""
    shares = head.shares([option.features for option in step.options])
    found: dict[int, tuple[float, float]] = {}
    for share, option in sorted(zip(shares, step.options, strict=True), key=lambda p: -p[0]):
        confidence, label = found.get(option.answer, (0.0, option.label))
        found[option.answer] = confidence + share, label
    return sorted(found.values(), reverse=True)


def fit_weights(jobs: Sequence[LabelledJob], current: Weights) -> Weights:
    """A head with too few labels keeps its current weights. Raises BadInput if all have too few."""
    heads = {branch: fit_head(steps_of(jobs, branch)) for branch in get_args(Branch)}
    if not any(heads.values()):
        raise BadInput(f"fitting needs at least {_MIN_EACH} right and {_MIN_EACH} wrong answers")
    return Weights(heads=current.heads | {branch: head for branch, head in heads.items() if head})


def ranked_pairs(scored: Sequence[tuple[float, float]]) -> list[bool]:
    """For each pair of a right and a wholly wrong answer, whether the right one scores higher."""
    return [one > other for one, a in scored for other, b in scored if a >= RIGHT and b == 0]


def pair_accuracy(*trials: tuple[Sequence[LabelledJob], Weights]) -> dict[Fate, float]:
    """By what became of the step: the share of its (right, wrong) pairs that are ranked rightly.

    Each trial is some jobs, and weights that were not fitted on them.
    """
    pairs: dict[Fate, list[bool]] = {}
    for jobs, weights in trials:
        for step in (step for job in jobs for step in job.steps if step.branch != "premise"):
            scored = answers(step, weights.heads[step.branch])
            pairs.setdefault(step.fate, []).extend(ranked_pairs(scored))
    return {fate: sum(ranked) / len(ranked) for fate, ranked in pairs.items() if ranked}


def check(accuracy: dict[Fate, float]) -> None:
    """Raises BadInput if the verifier ranks any group of steps too badly to be used."""
    if not accuracy:
        raise BadInput("the verifier is refused: no held-out step has a right and a wrong answer")
    for fate, share in accuracy.items():
        if share < MIN_PAIR_ACCURACY:
            raise BadInput(
                f"the verifier is refused: it ranks {share:.0%} of the pairs of {fate} steps "
                f"rightly, and {MIN_PAIR_ACCURACY:.0%} are needed"
            )
