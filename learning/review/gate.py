"""The gate's rule. It sees only two runs' results, so any kind of candidate can be put to it."""

from collections.abc import Mapping, Sequence

from manyhop.client.evaluation import Dimension, Regression, Result
from manyhop.engine.errors import Conflict
from manyhop.engine.evaluation_settings import EvaluationSettings
from manyhop.learning.evaluation.scoring import mean
from manyhop.learning.evaluation.summary import dimension_means

_ROUNDING = 1e-9


class RegressionDetected(Conflict):
    code = "REGRESSION_DETECTED"

    def __init__(self, message: str, regressions: Sequence[Regression] = ()) -> None:
        super().__init__(message)
        self.regressions = list(regressions)


def regressions(
    baseline: Sequence[Result],
    candidate: Sequence[Result],
    baseline_run_id: str,
    settings: EvaluationSettings,
) -> list[Regression]:
    """Empty if the candidate may go live."""
    before, after = dimension_means(baseline), dimension_means(candidate)
    # False alarms bring a dimension into a run, so it was faultless in the run that lacks it.
    for name in ("contradiction_resolution", "wrong_premise_handling"):
        if name in after:
            before.setdefault(name, 1.0)
    shared = [name for name in before if name in after]
    falls: list[tuple[str, float, float]] = [
        (name, before[name], after[name])
        for name in shared
        if before[name] >= settings.protected_from - _ROUNDING
        and before[name] - after[name] >= settings.max_fall - _ROUNDING
    ]
    was, now = _whole(before, shared), _whole(after, shared)
    if was - now >= settings.max_overall_fall - _ROUNDING:
        falls.append(("overall", was, now))
    return [
        Regression(
            dimension=name,
            baseline_score=was,
            candidate_score=now,
            delta=now - was,
            baseline_run_id=baseline_run_id,
        )
        for name, was, now in falls
    ]


def _whole(scores: Mapping[Dimension, float], names: Sequence[Dimension]) -> float:
    """Correctness is half of it, or a system that declined everything could gain by thrift."""
    others = mean(scores[name] for name in names if name != "answer_correctness")
    return mean([scores.get("answer_correctness"), others]) or 0.0
