"""Batch evaluation, credit, the gate and the search for a policy."""

from pathlib import Path

from pydantic import Field

from manyhop.engine.records import Section


class EvaluationSettings(Section):
    concurrency: int | None = Field(None, ge=1, le=1024)
    """Questions under way at once. Unset: 1 in one process, so times are true; 16 on a cluster."""
    protected_from: float = Field(0.70, ge=0, le=1)
    """The gate protects each dimension that scores this much."""
    max_fall: float = Field(0.05, gt=0, le=1)
    """A protected dimension may not fall this far."""
    max_overall_fall: float = Field(0.01, gt=0, le=1)
    """Nor may the whole: half of it is answer correctness, and half the other dimensions' mean."""

    credit_period_s: float = Field(10, gt=0)
    """How often the server credits users' finished jobs, and looks for runs to resume."""
    answer_table: Path | None = None
    """A question file of single facts. A step that asks one is judged by its answer."""
    judge: bool = False
    """The generator judges users' steps that nothing else can. It costs one call for each."""
    low_confidence: float = Field(0.3, ge=0, le=1)
    """A user's answer below this confidence becomes a candidate test case."""

    time_weight: float = Field(0.1, ge=0)
    """The credit that a policy gives up by taking twice as long."""
    tune_every_jobs: int | None = Field(None, ge=1)
    """Search for a policy after this many users' jobs, such as 100. It waits for approval."""
    tune_trials: int = Field(12, ge=1)
    """Policies that such a search tries."""
    exploration: float = Field(0, ge=0, le=1)
    """The share of users' jobs that try a policy next to the live one."""
    novelty_bonus: float = Field(0.05, ge=0)
    """The credit added to a policy that has never been tried. It fades with use."""
