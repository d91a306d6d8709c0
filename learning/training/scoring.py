"""Scores written plans against gold ones, without running them."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from scipy.optimize import linear_sum_assignment

from manyhop.engine.reasoning.planning.grammar import PlanError, parse_plan
from manyhop.engine.records import Record
from manyhop.learning.training.plans import Example, plan_lines, words

_MAX_PLAN_TOKENS = 160
_BATCH = 16


class PlanScores(Record):
    """Means over `questions`, from 0 to 1."""

    questions: int
    matched_f1: float
    valid: float
    same_shape: float
    """The same answer types and operators, line for line."""


def _token_f1(a: str, b: str) -> float:
    first, second = Counter(words(a)), Counter(words(b))
    return 2 * (first & second).total() / max(first.total() + second.total(), 1)


def matched_f1(written: Sequence[str], gold: Sequence[str]) -> float:
    """Pairs sub-questions one to one for the most token F1; an unpaired one counts as 0."""
    if not written or not gold:
        return 0.0
    scores = [[_token_f1(a, b) for b in gold] for a in written]
    pairs = zip(*linear_sum_assignment(scores, maximize=True), strict=True)
    return 2 * sum(scores[int(a)][int(b)] for a, b in pairs) / (len(written) + len(gold))


def sub_questions(plan: str) -> list[str]:
    """The text of each step, with options spelt out. None if the plan is invalid."""
    try:
        return [step.text for step in parse_plan(plan)]
    except PlanError:
        return []


def score(plans: Sequence[str], gold: Sequence[Example]) -> PlanScores:
    def shape(plan: str) -> list[str]:
        return [line.split()[0] for line in plan_lines(plan)]

    pairs = [(plan, example.completion) for plan, example in zip(plans, gold, strict=True)]
    return PlanScores(
        questions=len(pairs),
        matched_f1=fmean(matched_f1(sub_questions(a), sub_questions(b)) for a, b in pairs),
        valid=fmean(bool(sub_questions(plan)) for plan in plans),
        same_shape=fmean(shape(a) == shape(b) for a, b in pairs),
    )


def write_plans(model: Any, tokenizer: Any, prompts: Sequence[str]) -> list[str]:
    """Greedy and unconstrained, so that the scores are the adapter's own."""
    model.eval()
    plans: list[str] = []
    for at in range(0, len(prompts), _BATCH):
        batch = tokenizer(
            list(prompts[at : at + _BATCH]),
            add_special_tokens=False,
            padding=True,
            padding_side="left",
            return_tensors="pt",
        ).to(model.device)
        written = model.generate(
            **batch, max_new_tokens=_MAX_PLAN_TOKENS, do_sample=False, use_cache=True
        )
        new = written[:, batch["input_ids"].shape[1] :]
        plans += tokenizer.batch_decode(new, skip_special_tokens=True)
    return plans
