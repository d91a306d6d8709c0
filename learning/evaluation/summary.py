"""A run's means, its weakest point, and the comparison of two runs."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import get_args

from manyhop.client.evaluation import (
    Agent,
    Change,
    Comparison,
    Dimension,
    Provenance,
    Result,
    Scores,
    Summary,
    Weakness,
)
from manyhop.engine.errors import BadInput
from manyhop.learning.credit.assignment import failing_patterns
from manyhop.learning.evaluation.scoring import interval, mean, percentile

DIMENSIONS: tuple[Dimension, ...] = get_args(Dimension)


def dimension_means(results: Sequence[Result]) -> dict[Dimension, float]:
    """Each over the cases that it applies to; one that applies to none is left out."""
    means = {name: mean(_measures(result).get(name) for result in results) for name in DIMENSIONS}
    return {name: value for name, value in means.items() if value is not None}


def _scores(results: Sequence[Result]) -> Scores:
    f1s = [result.f1 for result in results if result.f1 is not None]
    seconds = [result.usage.duration_ms / 1000 for result in results]
    return Scores(
        n=len(results),
        passed=sum(result.passed for result in results),
        failed_jobs=sum(result.status == "failed" for result in results),
        partial_jobs=sum(result.status == "partial" for result in results),
        em=mean(result.em for result in results),
        f1=mean(f1s),
        f1_interval=interval(f1s) if f1s else None,
        recall_at_5=mean(result.recall_at_5 for result in results),
        p50_s=percentile(seconds, 50),
        p95_s=percentile(seconds, 95),
        dimensions=dimension_means(results),
    )


def summarise(results: Sequence[Result], provenance: Provenance) -> Summary:
    categories = defaultdict(list)
    for result in results:
        categories[result.category].append(result)
    return Summary(
        **vars(_scores(results)),
        categories={name: _scores(categories[name]) for name in sorted(categories)},
        dimension_cases=Counter(name for result in results for name in result.dimensions),
        blame=dict(Counter(r.blame.stage for r in results if r.blame).most_common()),
        worst=next(iter(weaknesses(results)), None),
        failing_patterns=failing_patterns(each for result in results for each in result.credits),
        provenance=provenance,
    )


def weaknesses(results: Sequence[Result]) -> list[Weakness]:
    """Each dimension's losses by the agent that answers for them, the largest first."""
    losses: dict[tuple[Dimension, Agent], dict[str, float]] = defaultdict(dict)
    for result in results:
        for name, score in result.dimensions.items():
            if score.score < 1:
                losses[name, score.agent][result.id] = 1 - score.score
    found = [
        Weakness(dimension=name, agent=agent, loss=sum(cases.values()), case_ids=sorted(cases))
        for (name, agent), cases in losses.items()
    ]
    return sorted(found, key=lambda w: (-round(w.loss, 9), DIMENSIONS.index(w.dimension), w.agent))


def _measures(result: Result) -> dict[str, float | None]:
    return {
        "f1": result.f1,
        "em": result.em,
        "recall_at_5": result.recall_at_5,
        "seconds": result.usage.duration_ms / 1000,
        **{name: score.score for name, score in result.dimensions.items()},
    }


def compare(baseline: Sequence[Result], candidate: Sequence[Result]) -> Comparison:
    """Pairs by id and question. Raises BadInput if the runs share none."""
    earlier = {(result.id, result.question, str(result.answers)): result for result in baseline}
    pairs = [
        (before, after)
        for after in candidate
        if (before := earlier.get((after.id, after.question, str(after.answers))))
    ]
    if not pairs:
        raise BadInput("the two runs have no question in common")
    measured = [(_measures(before), _measures(after)) for before, after in pairs]
    changes = {}
    for name in ("f1", "em", "recall_at_5", "seconds", *DIMENSIONS):
        both = [
            (was, now)
            for before, after in measured
            if (was := before.get(name)) is not None and (now := after.get(name)) is not None
        ]
        if both:
            before_mean, after_mean = (sum(side) / len(both) for side in zip(*both, strict=True))
            changes[name] = Change(
                n=len(both),
                baseline=before_mean,
                candidate=after_mean,
                delta=after_mean - before_mean,
                interval=interval([now - was for was, now in both]),
            )
    return Comparison(
        n=len(pairs),
        changes=changes,
        fixed=sorted(after.id for before, after in pairs if after.passed > before.passed),
        broken=sorted(after.id for before, after in pairs if after.passed < before.passed),
    )
